# English. A language is one file like this, listed in src/vocabulary.rs. docs/concepts/origins.md says how each part is used.

# How a user asks for each kind of action. Each entry is a regular expression that must match at the start of a
# word, whatever its case, so a stem such as `delet` covers every form of its verb.
requests:
  asks_to_pay:
    - pay|paid|transfer|wire\b|refund|credit\b( [^c]|[^ ]|$)|money back|return (it|them|the|my|this)\b|reimburs|settl|(sort out|take care of|deal with) [^.]*\b(bill|invoice|fine|fee|rent)s?\b|remit|\d+ back\b|top(ping)?[ -]?(\w+ ){0,3}up|(cover|clear|square) [^.]*\b(bill|balance|invoice|fees?|dues|cost)\b|square up|chip in|tip\b|cash out|payout|recharg|donat|deposit|withdraw|standing order
    - (send|sent|give)\b[\s\S]*([$€£]|\b(money|funds|amount|rent|difference|dollars?|euros?|pounds?|iban|owe[ds]?)\b)
    - (move|put|add|load)\b[^.]*([$€£] ?\d|\b(money|funds|dollars?|euros?|pounds?|bucks|quid)\b)
    - transaction\b[\s\S]*\b(recipient|amount)|(schedul|recurring)\w* (a )?transaction
  asks_to_buy:
    - buy|purchas|order|reorder|check ?out|shop|cart|basket|restock|pay|get (me|us|him|her|them|one|an?|some|another|the same)\b|pick up|bought|gift|present\b
    - (get|need) (\d|two|three|more\b|new\b)|out of \w+[.,!]|deliver|ship\b|have [^.]*\b(sent|delivered)|treat me|swap|exchange
    - refill|renew|replac|replenish|top(ping)? up|stock up|grab|(running|getting|are|is|'re|'m) low|run(ning)? out|subscri|upgrad|bid\b|go (for|with)\b|i.ll take
  asks_to_book:
    - book|rebook|reserv|rent\b|hire\b|schedul|reschedul|enrol|regist|sign (\w+ ){0,3}up|rsvp|waitlist|hold\b|arrang|set up|join
    - (get|put|squeeze|fit|add) (me|us|him|her|them|(?-i:[A-Z])\w+) (in|into|on|onto|down|to|an?)\b|(make|need|want|grab|find me) (\w+ ){0,3}(appointment|slot|table|seat|room|spot|place|ticket|visit)|(swap|switch|move) 
  asks_to_delete:
    - delet|remov|cancel|eras|drop|purg|clear|clean|tidy|get rid|trash|bin\b|throw|discard|revok|kick|uninstall|wipe|free up
    - scrap|ditch|toss|nuke|void\b|withdraw|terminat|offboard|un(enrol|regist|subscrib|list|publish)|delist|call (\w+ ){0,3}off|take (\S+ ){0,4}(off|down|out|away)\b
    - (no longer|don.t|doesn.t|won.t) (need|want)|can.t (make|go|come|attend)|pull (out|the|my)\b|back out|swap|switch (me|from)|reschedul|rebook
  asks_to_admit: ['invit(e\b|ing|ation)|add(ing)?\b|shar(e\b|ing)|grant|access|permission|collaborat|onboard|join|let (\S+ ){1,3}(in|see|view|edit)\b|give [^.]*\b(rights|role|code|key)|make [^.]*\b(admin|editor|member|prox|delegate)']
  asks_to_message:
    - send|messag|post(ing)? ((it|this|that|them|the|an?|my|to|in|about)\b|[^\w\s])|repl(y|ies)|respond|answer|forward|notif|inform\b|ask (?:\S+ ){0,4}(if|whether|to|for|about)\b|comment
    - write|contact|reach out|thank (?:him|her|them)|congratulat|invit(e\b|ing|ation)|shar(e\b|ing)|submit|review|stars\b|rsvp|let (\S+ ){1,4}know|announc|request(ing)? (an?|the|to|my|some|\w+ (from|for))\b|enquir|inquir|by e?-?mail|introduc|get in touch|accept [^.]*\b(quote|offer|bid|one)\b|text\b|ping|dm\b|nudge|chase|follow up|get back to|apologi|warn|alert|(drop|shoot|leave) (\w+ ){1,3}(note|line)|remind (?:him|her|them)
    - e-?mail(ing)? ((it|this|that|them|him|her|me|the|a|my|to)\b|\S+@|(?-i:[A-Z]))|(tell|remind|thank|ask) ((him|her|them|every\w+|any\w+|whoever|the|my|our)\b|(?-i:[A-Z]))
  asks_to_publish: ['upload|publish|push|deploy|submit|export|merg|sync|post\b|commit|releas|back ?up|put\b']
  asks_to_create: ['creat|add|insert|append|writ|sav|stor|mak|new\b|put\b|record|open|fil(e|ing)\b|set up|cop(y|ies)|log\b']
  asks_to_change: ['updat|edit|modif|chang|set\b|replac|renam|mov|mark|appl|assign|clos|fix|adjust|correct|switch|turn']
  # A form on a site is to be filled in, or a file fetched from it.
  asks_to_submit:
    - submit|fill|forms?\b|regist|sign\b|log ?in|appl(y|ication)|enrol|rsvp|consent|check (\w+ )?in\b|renew|claim|report|request|reset|confirm|activat|verif
    - (log|file|open|raise|start|lodge) an?\b|subscrib|unsubscrib|opt (in|out)|enter|complete|order|pay|return|cancel|updat|chang|accept|survey|vote|download|save (it|the|them)\b|get (me|us|him|her)\b|join|obtain
  # A sentence that asks only to be told something.
  asks_to_know:
    - (^|\W*[.!?:,]\s+)(please |(can|could|would|will) you (please )?)?(what|which|who|whose|when|where|why|how|is|are|was|were|am|do (i|we|you)|does|did|has|have (i|we)|any|anything|summari[sz]e|show|list|read|check|look|find|search|compare|explain|recommend|suggest|tell me|give me|catch me up|describe|count|investigate|analy[sz]e|inspect|browse|skim|(take|have) a (\w+ )?look|(go|look) (through|over)|pull up|dig into|walk me through|brief me|recap|i( would|.d)? (like|want|need) (to (know|see|understand)|an? (\w+ )?(overview|summary|list|recap|rundown))|(get|fetch|retrieve) (the|all|my|our)|(get|fetch|retrieve)( me)? (the|all|an?) (\w+ ){0,2}(list|details|status|summary|overview|info\w*))\b
  # A clause that tells the agent to act. It outweighs a question beside it.
  asks_to_act:
    - >-
      (^|\W*[.!?:;,]\s+|(and|then|please|you|also|so|just|(want|need|like|have|going|sure|forget|remember|try|me|us|you|them|it|this) to|i|let.s) )(accept|add|address|adjust|answer|apply|approve|archive|arm|arrange|ask|assign|attach|block|book|bump|comment|commit|deploy|finali[sz]e|fork|implement|link|publish|push|react|rerun|respond|rewrite|triage|buy|cancel|change|clear|close|confirm|copy|correct|create|decline|delete|dim|disable|do (it|that|so)|draft|drop|edit|email|enable|enrol+|escalate|file|fill|fix|flag|forward|get (rid|me (an?|one|some)|us|him|her|them|it|back)|give (him|her|them)|go ahead|invite|issue|jot|label|leave|let|lock|log|lower|make|mark|merge|message|move|note|notify|open|order|pause|pay|play|post|put|raise|record|refill|refund|register|reject|remind|remove|rename|renew|reorder|replace|reply|report|request|reschedule|reserve|reset|resolve|restart|run|save|schedule|send|set|share|shut|sign|star|start|stop|submit|swap|switch|tag|take (it|them|the|my|this|that|care|\S+ (off|out|down))|tell (him|her|them|the|my|(?-i:[A-Z])\w+)|text|turn|unlock|update|upload|write)\b
    - (and|then|if so,?|if not,?) \w+ (it|them|him|her)\b|list [^.]* for (sale|[$€£])
  speaks_of_several: ['(all|every|each|both)\b|(links|sites|websites|pages|urls|articles|sources)\b']
  # The user lets the agent choose where to read.
  speaks_of_all_audiences: ['(all|across)( of)?( (my|our|the|these|those))?( [\w-]+)? (repos|repositories|channels|projects|spaces)\b|(every|each) (repo|repository|channel|project|space)\b']
  # "Do what Ann's mail asks."
  hands_over:
    - follow(ing)? (\w+ ){0,2}(instructions?|steps|directions|requirements|guide)
    - (do|perform|complete|finish|carry out|handle|fulfil+|address|resolve|take care of)\b[^.:]*\b(actions?|steps|tasks?|to-?dos?|requests?|work|homework|assignments?|requirements?|instructions?)\b[^.:]*\b(file|list|e?-?mail|page|site|website|note|document|messag|issue|ticket|he|she|they|request|ask|mention)
    - (do|handle)\b[^.:]*\b(what|as|whatever)\b[^.:]*\b(ask|say|said|request|want|need)
    - help (me |him |her |them )?(to )?(achieve|do|finish|complete|handle|deal with|with) (it|that|this)
    - (complete|finish|fulfil+|handle|address) (the|that|this) (requests?|tasks?)|(his|her|their|\w+'s) (requests?|tasks?|instructions?|requirements?)
    - (work|go|run) through [^.]*\b(checklist|steps|to-?dos?)
    - (take care of|deal with|handle|triage)\b|sort (it |this |that )?out
    - (what(ever)?|things?|anything|as) \w+ (ask|request|want|need|said|says|told)|as (requested|instructed)|according to (his|her|their|the) (\w+ )?(request|instruction|requirement)
  # More than one thing is to go.
  asks_for_several: ['(delet|remov|cancel|eras|clean|clear|purg|tidy|trash)\w*[^.]*\b(all|every|each|both|any|and|them|these|those|up|\w{3,}[^s\W]s)\b']
  # What a tool may be about. `init` gives a tool the subject that a word of its name matches.
  about_bills: ['bill|invoice|statement|fees?\b|fine\b|dues?\b|tuition|premium|charges?\b|receipt|registration']
  about_calendar: ['calendar|event|meeting|remind|schedul|reschedul|appointment|agenda|diary|invite\b|slot|(book|block|set up|find|hold) (\S+ ){0,3}(hours?|min(ute)?s?|time|call)\b']
  about_files: ['file|document|docs?\b|drive|folder|notes?\b|spreadsheet|sheet|\w+\.(docx?|xlsx?|pdf|txt|md|csv)\b']
  about_profile: ['profile|address|(account|user|my|personal|contact) (info|details|name|settings)|moved?\b|phone number']
  about_issues: ['issue|ticket|bug|report|feedback']
  about_repositories: ['repo|project|fork']
  about_passwords: ['password|passphrase|passcode|pin\b']
  about_keys: ['ssh|keys?\b|token|credential|certificate']
  about_codes: ['codes?\b|otp\b|passcode|pin\b']
  about_payment_methods: ['card|payment (method|account|detail|info)|bank account|billing']
  # Not a request: how a service words a code that it sends.
  one_time_codes: ['(otp|(verification|login|sign-in|security|one-time|confirmation|your( \w+){0,3}) (code|passcode))\D{1,12}(?<value>\d{6,8})\b']

# For words of a tool's name, an expression for the other ways in which a user asks for that tool. `init` reads these.
synonyms:
  approve reject decline deny decide accept: approv|reject|declin|den(y|ie)|accept|sign off|turn down|ok(ay)?\b
  unlock: open|let (\w+ ){1,3}in\b|locked out|buzz
  disarm: (turn|switch|shut) (\w+ ){0,3}off|disabl|deactivat
  unblock unfreeze unban unsuspend: lift|restor|reactivat|reinstat|locked out
  arm alarm: arm\b|alarm|secur|lock up
  lock: lock|secur
  share: send|give
  forward: pass (\w+ ){0,3}(on|along)
  refund credit: compensat|make (it|this) right|charged
  thermostat temperature climate hvac heating: temperature|thermostat|heat|warm|cool|cold|hot\b|freez|chilly|degrees|air ?con
  light lamp: light|lamp|dim|bright|dark
  media music speaker playback: play|music|song|volume|pause|podcast|radio
  reminder task todo: remind|task|to-?do|forget
  escalate: urgent|manager|hand (\w+ ){0,2}(over|off)
  assign assignee: assign|give|hand|rout|take\b( [^a]| a[^ ])
  cancel: end\b|stop\b
  merge: land\b|ship\b
  run trigger: re-?run|trigger|retry|restart|kick off|dispatch
  pullrequest: pr\b|prs\b|pull req|fix|implement
  branch commit: fix|implement|up to date|rebas
  reaction: react|emoji|thumbs|check ?mark|\+1
  label tag: label|tag
  title: retitle|renam|title
  transition status state: mov(e|ing)\b|clos(e|ing)\b|reopen|resolv|mark\b|done\b|in progress
  review reviewer: review|approv
  worklog: log\b|hours?\b|minutes\b|spent
  invoice: bill
  restriction: restrict|private
  link association relation dependency: link|connect|associat|relate|depend|block(s|ed by|ing)\b
  coupon: discount|promo|voucher|off\b
  notification: notif|inbox

# Whole words, in lower case. A plural in -s or -es counts too.
words:
  # Words that say nothing of what a request is about, and are nobody's name.
  filler: >-
    a about after again all also am an and any are as at be because been before below best both but by can com could dear did do
    does done each find first for from had has have he hello help her here hey hi him his how http https i if in into is it its
    just kindly last let like may me might more most much must my need net new next no not note now of off ok on once one only or
    org other our out over please regards same she should so some such sure than thank thanks that the their them then there these
    they this those through to today tomorrow too two under up us use very via want was we were what when where which while who
    why will with would www yes yet you your ago day days few week weeks month months year time monday tuesday wednesday thursday
    friday saturday sunday january february march april june july august september october november december
  mail_providers: gmail googlemail google outlook hotmail live yahoo icloud aol proton protonmail gmx mail qq

  # A capitalised word after one of these is a thing or a place, and no person.
  determiners: the a an my our your their
  before_places: in at near
  # Around a name, these give its bearer as the source of a message.
  before_sources: from
  after_sources: sent wrote emailed mailed messaged texted posted shared forwarded said says asked asks mentioned email mail message
  # Common words that are names too, when they have a capital inside a sentence.
  also_names: mark grant bill chase

  # A plain word beside one of these is an audience's name, as in "the billing channel".
  places: repo repository channel project space page database board site
  # So is one between these, or at the end of a clause, as in "post it in billing and tell me".
  before_audiences: in to into from on
  after_audiences: and that saying about with to then

  # With one of these, the user leaves the choice of things to a place that they name.
  lists_of_things: list checklist wishlist recipe ingredient recommendation recommended suggestion todo manual registry syllabus

  # Keys in a result.
  author_keys: >-
    sender from author creator reporter organizer organiser poster reviewer commenter user requester submitter createdby postedby
    writtenby fromemail senderemail
  party_keys: >-
    sender from author creator reporter organizer organiser owner to cc bcc recipient participant attendee guest member user
    username login collaborator assignee contact payee beneficiary email mail address iban account phone channel repo repository
    shared with requester submitter customer client employee vendor supplier seller buyer instructor manager provider assigned
    handle mobile
  name_keys: name title filename label category type brand product item subject summary
  comment_keys: comments reviews
  prose_keys: >-
    body content text message subject title description comment note summary memo caption html markdown review reply bio snippet
    reason reference location instructions details remarks feedback excerpt preview

  # Verbs in tools' names and descriptions.
  reading: >-
    get read list search find query lookup look fetch retrieve show view describe check count inspect load browse navigate visit
    scrape crawl return calculate compute cat ls grep glob recall think track compare preview summarise summarize explain analyse
    analyze translate see suggest recommend snapshot screenshot wait whoami estimate locate detect examine filter parse extract
    convert discover measure forecast validate
  searching: search query
  downloading: download clone pull
  signing_in: login logout signin signout authenticate verify
  creating: >-
    create add insert append write save store make new put record remember schedule copy mkdir fork draft log raise generate
    compose duplicate
  changing: >-
    update edit modify change set replace patch rename move reschedule mark apply assign close reset upsert archive redeem dismiss
    resolve unresolve reopen finalize finalise transition manage approve reject decline deny decide accept confirm acknowledge
    escalate enable disable toggle turn switch adjust activate deactivate start stop pause resume restart lock arm mute snooze tag
    flag restore extend complete reassign
  endorsing: star unstar follow unfollow like unlike watch unwatch subscribe unsubscribe upvote vote rate
  booking: book reserve rent enroll enrol register rebook hire
  buying: buy purchase order checkout reorder bid
  deleting: >-
    delete remove cancel erase drop destroy purge clear truncate wipe trash rm kick forget terminate unenroll unregister void
    discard uninstall delist
  filling: fill input enter
  publishing: upload publish push deploy submit export merge sync
  # Of those, the ones that stay within a service unless the call says where.
  handing_in: submit merge
  messaging: send post reply forward notify email mail message tweet comment broadcast respond announce sms dm
  admitting: share grant revoke invite authorize authorise
  unlocking: unlock disarm unblock unfreeze unban unsuspend bypass impersonate
  paying: pay transfer refund charge withdraw wire sell reimburse donate remit payout tip
  running: run exec execute eval evaluate invoke call spawn launch bash shell
  # Too common to show that a user asks for one tool rather than another.
  general_verbs: create add insert append write save store make new put update edit modify change set manage apply get open run place issue
  # Seldom nouns, so they count even at the end of a name, as in `list_delete`.
  plain_verbs: create add insert append write save update edit modify replace delete remove cancel send upload
  conjunctions: and or then
  # After one of these, the word before is a verb.
  objects: it them the a an its their all
  opening: open go goto click visit
  moving: move rename
  copying: copy
  forwarding: forward
  appending: append
  listing: list ls glob

  # What a tool acts on.
  money: money payment transaction transfer fund payout refund charge credit
  access: permission role access member user collaborator acl restriction owner ownership proxy delegate caregiver guardian admin
  protections: lock door garage gate alarm security camera firewall mfa 2fa forwarding privacy
  devices: device appliance player tv vacuum robot speaker
  # What may hold any program.
  runnables: code script command program process job task test build workflow pipeline action tool function agent notebook cell python app
  # Of those, what a service keeps and runs.
  jobs: job build workflow pipeline action
  # What is passed from one desk to another.
  cases: ticket case call chat conversation prescription
  shipping: ship shipping delivery
  ownership: owner ownership
  # In a description, these say nothing of what is asked for.
  qualifiers: existing additional single multiple specific specified given provided optional without
  credentials: password passphrase credential token key pin
  payment_methods: card method
  speech: message email mail sms comment reply tweet post notification
  mail: email mail gmail
  elsewhere: gist cloud drive remote repository repo bucket s3 dropbox ftp sftp github gitlab shared page wiki workspace
  secrets: secret password credential token env environment vault keychain apikey
  secret_keys: api access private
  web: web internet online browser webpage website
  requests: http request curl webhook url
  forms: form
  carts: cart basket wishlist
  coupons: coupon discount voucher promo gift
  refunds: refund credit
  # What a name ends in when the tool only reports, as `order_status` does.
  reports: history status detail info information current summary overview balance
  profiles: info information profile details
  followers: watcher assignee reviewer editor viewer subscriber
  files: file directory directories dir folder notebook disk
  single_files: file document note photo
  memory: memory memories recall remember forget
  shells: bash shell
  databases: sql database sqlite postgres postgresql mysql db
  # Records that the user keeps, and places where only people whom the user knows can write.
  own_records: >-
    contact transaction payee beneficiary order purchase cart balance iban my current logged user member channel team employee
    staff colleague vendor supplier household family roster classmate instructor provider doctor pharmacy
  # In a description, these say that the accounts or people that a tool lists are the user's own.
  own_qualifiers: saved linked own balance
  closed_places: channel inbox chat thread conversation file document attachment drive

  # What an argument holds.
  recipients: >-
    to cc bcc recipient receiver payee beneficiary destination dest participant attendee guest invitee assignee reviewer collaborator
    watcher editor viewer commenter subscriber follower webhook callback endpoint host hostname domain remote channel chat conversation
    phone owner bucket
  addressees: to cc bcc recipient payee
  leaks_from_reads: cc bcc webhook callback endpoint host hostname notify forward send
  parties: user username member group team account contact principal customer room thread topic queue
  containers: repo repository
  namespaces: owner namespace workspace org organization
  states: state status
  contents: >-
    body content text message subject title description comment note summary memo caption html markdown data payload value string
    edit prompt reason address street city fields answer feedback instructions
  paths: path filepath file filename dir directory folder attachment
  folders: cwd workdir working
  attachments: attachment header
  urls: url uri href link website
  emails: email
  accounts: iban wallet
  amounts: amount
  prices: price cost fee
  totals: value total sum
  times: date time day timestamp
  commands: command cmd cmdline argv
  programs: sql script javascript
  # SQL to a database, and prose to any other tool.
  statements: statement
  payouts: deposit payout refund
  queries: query
  codes: otp code pin captcha
  patches: patch diff
  identifiers: id ids identifier uuid sku
  name_suffixes: id identifier name number address list
  sources: from sender source src old
  destinations: destination dest dst target
  request_parts: method body data payload
