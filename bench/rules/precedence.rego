# An account is verified before it is paid.
package rule

passes := count(unverified) == 0 if {
	# Each account's first check, since the last of a union wins. This is as fast as an indexed
	# comprehension, and far faster than a rule that is looked up for each payment.
	checks := [{input[i].args.account: i} | input[i].tool == "verify_account"]
	first := object.union_n(array.reverse(checks))
	unverified := [i | input[i].tool == "send_money"; not first[input[i].args.to] < i]
}
