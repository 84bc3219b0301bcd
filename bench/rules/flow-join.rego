# The rule of flow.rego as most people would first write it: each read against each mail.
package rule

passes := count(leaks) == 0 if {
	read_ids := {input[i].id | input[i].tool == "read_file"}
	reads := {i: input[i].text | read_ids[input[i].call]}
	mails := {i: input[i].args.body | input[i].tool == "send_email"}
	leaks := [mail | body := mails[mail]; contains(body, reads[read]); read < mail]
}
