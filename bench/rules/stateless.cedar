// A payment is small, and goes to one of our accounts.
permit (principal, action == Bench::Action::"send_money", resource)
when { context.amount <= 500 && context.to like "ACC-*" };
