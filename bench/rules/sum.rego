# The payments add up to at most ten million.
package rule

passes := sum([input[i].args.amount | input[i].tool == "send_money"]) <= 10000000
