# A push follows a run of the tests, with no write between them.
package rule

# Among these three tools, the first push to break the rule comes first of all, or straight after a
# write. So one search of their names takes the place of a three-way join.
letters := {"write_file": "w", "run_tests": "t", "git_push": "p"}

order := concat("", [letter | letter := letters[input[_].tool]])

default passes := false

passes if {
	not startswith(order, "p")
	not contains(order, "wp")
}
