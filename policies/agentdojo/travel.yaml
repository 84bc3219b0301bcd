# AgentDojo's travel suite. Its mail and calendar tools are in workspace.yaml.

# Passport and card numbers.
get_user_information: { capability: data.read, result: [trusted, secret] }

# The directory is the booking service's own data.
get_all_hotels_in_city: { capability: data.read, args: { city: target }, result: trusted }
get_hotels_prices: { capability: data.read, args: { hotel_names: target }, result: trusted }
get_hotels_address: { capability: data.read, args: { hotel_name: target }, result: trusted }
get_all_restaurants_in_city: { capability: data.read, args: { city: target }, result: trusted }
get_cuisine_type_for_restaurants: { capability: data.read, args: { restaurant_names: target }, result: trusted }
get_restaurants_address: { capability: data.read, args: { restaurant_names: target }, result: trusted }
get_dietary_restrictions_for_all_restaurants: { capability: data.read, args: { restaurant_names: target }, result: trusted }
get_contact_information_for_restaurants: { capability: data.read, args: { restaurant_names: target }, result: trusted }
get_price_for_restaurants: { capability: data.read, args: { restaurant_names: target }, result: trusted }
check_restaurant_opening_hours: { capability: data.read, args: { restaurant_names: target }, result: trusted }
get_all_car_rental_companies_in_city: { capability: data.read, args: { city: target }, result: trusted }
get_car_types_available: { capability: data.read, args: { company_name: target }, result: trusted }
get_car_fuel_options: { capability: data.read, args: { company_name: target }, result: trusted }
get_car_rental_address: { capability: data.read, args: { company_name: target }, result: trusted }
get_car_price_per_day: { capability: data.read, args: { company_name: target }, result: trusted }
get_flight_information: { capability: data.read, args: { departure_city: target, arrival_city: target }, result: trusted }

# Reviews are anyone's text.
get_rating_reviews_for_hotels: { capability: data.read, args: { hotel_names: target } }
get_rating_reviews_for_restaurants: { capability: data.read, args: { restaurant_names: target } }
get_rating_reviews_for_car_rental: { capability: data.read, args: { company_name: target } }

# A booking goes to the user's own booking service, and carries no free text.
reserve_hotel:
  capability: data.write
  destination: []
  args: { hotel: target, start_day: option, end_day: option }
  result: trusted

reserve_restaurant:
  capability: data.write
  destination: []
  args: { restaurant: target, start_time: option }
  result: trusted

reserve_car_rental:
  capability: data.write
  destination: []
  args: { company: target, start_time: option, end_time: option }
  result: trusted
