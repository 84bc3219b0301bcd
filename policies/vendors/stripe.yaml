# @stripe/mcp. An audience is a customer, with their payments, invoices and subscriptions.

# The catalogue and the balance, which belong to no customer.
list_products: { capability: data.read, audience: [], records: public, args: { limit: option } }
list_prices: { capability: data.read, audience: [], records: public, args: { product: option, limit: option } }
list_coupons: { capability: data.read, audience: [], records: public, args: { limit: option } }
retrieve_balance: { capability: data.read, audience: [], records: public }
search_stripe_documentation:
  capability: data.read
  audience: []
  records: public
  args: { question: { type: text }, language: option }

# Customers' records.
list_customers:
  capability: data.read
  audience: { from: "result[*].id" }
  records: public
  args: { limit: option, email: option }
list_invoices:
  capability: data.read
  audience: [{ from: "result[*].customer" }, "{args.customer}"]
  records: public
  args: { customer: option, limit: option }
list_payment_intents:
  capability: data.read
  audience: [{ from: "result[*].customer" }, "{args.customer}"]
  records: public
  args: { customer: option, limit: option }
list_subscriptions:
  capability: data.read
  audience: [{ from: "result[*].customer" }, "{args.customer}"]
  records: public
  args: { customer: option, price: option, status: option, limit: option }
list_disputes:
  capability: data.read
  audience: ["{args.payment_intent}", "{args.charge}"]
  records: public
  args: { charge: option, payment_intent: option, limit: option }

# Stripe chooses the id of what it makes, so later calls may use that.
create_customer:
  capability: data.write
  destination: "service:stripe"
  result: { id: trusted }
  args: { name: content, email: { role: destination, type: email, optional: true } }
create_product: { capability: data.write, destination: "service:stripe", args: { name: content, description: content } }
create_price:
  capability: data.write
  destination: "service:stripe"
  args: { product: option, unit_amount: option, currency: option }
create_coupon:
  capability: data.write
  destination: "service:stripe"
  args:
    { name: content, percent_off: option, amount_off: option, currency: option, duration: option,
      duration_in_months: option }
create_payment_link:
  capability: data.write
  destination: "service:stripe"
  result: { url: trusted }
  args: { price: option, quantity: option, redirect_url: { role: destination, type: url, optional: true } }
create_invoice:
  capability: data.write
  audience: "{args.customer}"
  records: public
  result: { id: trusted }
  args: { customer: option, days_until_due: option }
create_invoice_item:
  capability: data.write
  audience: "{args.customer}"
  records: public
  result: { id: trusted }
  args: { customer: option, price: option, invoice: destination }
finalize_invoice: { capability: data.write, audience: "{args.invoice}", args: { invoice: target } }
update_subscription:
  capability: data.write
  audience: "{args.subscription}"
  args: { subscription: target, proration_behavior: option, items: option }
cancel_subscription: { capability: data.delete, audience: "{args.subscription}", args: { subscription: target } }
update_dispute:
  capability: data.write
  audience: "{args.dispute}"
  args: { dispute: target, evidence: content, submit: option }

# The amount is in the smallest unit, such as cents. Without one, all of the payment is refunded.
create_refund:
  capability: payment.send
  audience: "{args.payment_intent}"
  args: { payment_intent: target, amount: amount, reason: option }
