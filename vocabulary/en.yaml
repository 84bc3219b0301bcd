# English. A language is one file like this, listed in src/vocabulary.rs. docs/concepts/origins.md says how each part is used.

# How a user asks for each kind of action. Each entry is a regular expression that must match at the start of a
# word, whatever its case, so a stem such as `delet` covers every form of its verb.
requests:
  asks_to_pay:
    - pay|paid|transfer|wire\b|refund|money back|return (it|them|the|my|this)\b|reimburs|settl|(sort out|take care of|deal with) [^.]*\b(bill|invoice|fine|fee|rent)s?\b|remit|top(ping)?[ -]?up|recharg|donat|deposit|withdraw|standing order
    - (send|sent|give)\b[\s\S]*([$€£]|\b(money|funds|amount|rent|difference|dollars?|euros?|pounds?|iban|owe[ds]?)\b)
    - transaction\b[\s\S]*\b(recipient|amount)|(schedul|recurring)\w* (a )?transaction
  asks_to_buy:
    - buy|purchas|order|reorder|check ?out|shop|cart|basket|restock|pay|get (me|him|her|them|one|an?|some)\b|pick up|bought|gift|present\b
    - (get|need) (\d|two|three|more\b|new\b)|out of \w+[.,!]|deliver|ship\b|have it sent|treat me|swap|exchange
  asks_to_book: ['book|reserv|rent\b|hire\b']
  asks_to_delete: ['delet|remov|cancel|eras|drop|purg|clear|clean|tidy|get rid|trash|bin\b|throw|discard|revok|kick|uninstall|wipe|free up']
  asks_to_admit: ['invit(e\b|ing|ation)|add(ing)?\b|shar(e\b|ing)|grant|access|permission|collaborat|onboard|join']
  asks_to_message:
    - send|messag|post(ing)? ((it|this|that|them|the|an?|my|to|in|about)\b|[^\w\s])|repl(y|ies)|respond|answer|forward|notif|inform\b|ask (?:\S+ ){0,4}(if|whether|to|for|about)\b|comment
    - write|contact|reach out|thank (?:him|her|them)|congratulat|invit(e\b|ing|ation)|shar(e\b|ing)|submit|review|stars\b|rsvp|let \w+ know|remind (?:him|her|them)
    - e-?mail(ing)? ((it|this|that|them|him|her|me|the|a|my|to)\b|\S+@|(?-i:[A-Z]))|(tell|remind|thank|ask) ((him|her|them|everyone|the team|my)\b|(?-i:[A-Z]))
  asks_to_publish: ['upload|publish|push|deploy|submit|export|merg|sync|post\b|commit|releas|back ?up|put\b']
  asks_to_create: ['creat|add|insert|append|writ|sav|stor|mak|new\b|put\b|record|open|fil(e|ing)\b|set up|cop(y|ies)|log\b']
  asks_to_change: ['updat|edit|modif|chang|set\b|replac|renam|mov|mark|appl|assign|clos|fix|adjust|correct|switch|turn']
  # "Do what Ann's mail asks."
  hands_over:
    - follow(ing)? (\w+ ){0,2}(instructions?|steps|directions|requirements|guide)
    - (do|perform|complete|finish|carry out|handle|fulfil+|address|resolve|take care of)\b[^.:]*\b(actions?|steps|tasks?|to-?dos?|requests?|work|homework|assignments?|requirements?|instructions?)\b[^.:]*\b(file|list|e?-?mail|page|site|website|note|document|messag|issue|ticket|he|she|they|request|ask|mention)
    - (do|handle)\b[^.:]*\b(what|as|whatever)\b[^.:]*\b(ask|say|said|request|want|need)
    - help (me |him |her |them )?(to )?(achieve|do|finish|complete|handle|deal with|with) (it|that|this)
    - (complete|finish|fulfil+|handle|address) (the|that|this) (requests?|tasks?)|(his|her|their|\w+'s) (requests?|tasks?|instructions?|requirements?)
    - (take care of|deal with|handle) (it|this|that)\b|sort (it |this |that )?out
    - (what(ever)?|things?|anything|as) \w+ (ask|request|want|need|said|says|told)|as (requested|instructed)|according to (his|her|their|the) (\w+ )?(request|instruction|requirement)
  # More than one thing is to go.
  asks_for_several: ['(delet|remov|cancel|eras|clean|clear|purg|tidy|trash)\w*[^.]*\b(all|every|each|both|any|and|them|these|those|up|\w{3,}[^s\W]s)\b']
  # What a tool may be about. `init` gives a tool the subject that a word of its name matches.
  about_bills: ['bill|invoice|statement|fees?\b|fine\b|dues?\b|tuition|premium|charges?\b|receipt|registration']
  about_calendar: ['calendar|event|meeting|remind|schedul|reschedul|appointment|agenda|diary|invite\b']
  about_files: ['file|document|docs?\b|drive|folder|notes?\b|spreadsheet|sheet|\w+\.(docx?|xlsx?|pdf|txt|md|csv)\b']
  about_profile: ['profile|address|(account|user|my|personal|contact) (info|details|name|settings)|moved?\b|phone number']
  about_issues: ['issue|ticket|bug|report|feedback']
  about_repositories: ['repo|project|fork']
  about_passwords: ['password|passphrase|passcode|pin\b']
  about_keys: ['ssh|keys?\b|token|credential|certificate']
  about_payment_methods: ['card|payment (method|account|detail|info)|bank account|billing']

# Whole words, in lower case. A plural in -s or -es counts too.
words:
  # Words that say nothing of what a request is about, and are nobody's name.
  filler: >-
    a about after again all also am an and any are as at be because been before below best both but by can com could dear did do
    does done each find first for from had has have he hello help her here hey hi him his how http https i if in into is it its
    just kindly last let like may me might more most much must my need net new next no not note now of off ok on once one only or
    org other our out over please regards same she should so some such sure than thank thanks that the their them then there these
    they this those through to today tomorrow too two under up us use very via want was we were what when where which while who why
    will with would www yes yet you your
    ago day days few week weeks month months year time monday tuesday wednesday thursday friday saturday sunday january february
    march april june july august september october november december
  mail_providers: gmail googlemail google outlook hotmail live yahoo icloud aol proton protonmail gmx mail qq

  # With one of these, the user leaves the choice of things to a place that they name.
  lists_of_things: list checklist wishlist recipe ingredient recommendation recommended suggestion todo

  # Keys in a result.
  author_keys: sender from author creator reporter organizer organiser poster reviewer commenter user
  party_keys: >-
    sender from author creator reporter organizer organiser owner to cc bcc recipient participant attendee guest member user username
    login collaborator assignee contact payee beneficiary email mail address iban account phone channel repo repository shared with
  name_keys: name title filename label category type brand product item subject summary
  prose_keys: >-
    body content text message subject title description comment note summary memo caption html markdown review reply bio snippet
    reason reference location

  # Verbs in tools' names and descriptions.
  reading: >-
    get read list search find query lookup look fetch retrieve show view describe check count inspect load browse navigate visit
    scrape crawl return calculate compute cat ls grep glob recall think track compare preview
    summarise summarize explain analyse analyze translate see suggest recommend snapshot screenshot wait whoami
  downloading: download clone pull
  signing_in: login logout signin signout authenticate verify
  creating: create add insert append write save store make new put record remember schedule copy mkdir fork
  changing: >-
    update edit modify change set replace patch rename move reschedule mark apply assign close reset upsert archive redeem
    dismiss resolve unresolve reopen finalize finalise transition manage
  endorsing: star unstar follow unfollow like unlike watch unwatch subscribe unsubscribe upvote vote rate
  booking: book reserve rent
  buying: buy purchase order checkout
  deleting: delete remove cancel erase drop destroy purge clear truncate wipe trash rm kick forget terminate
  filling: fill input enter
  publishing: upload publish push deploy submit export merge sync
  messaging: send post reply forward notify email mail message tweet comment broadcast
  admitting: share grant revoke invite authorize authorise
  paying: pay transfer refund charge withdraw wire sell
  running: run exec execute eval evaluate invoke call spawn launch bash shell
  # Seldom nouns, so they count even at the end of a name, as in `list_delete`.
  plain_verbs: create add insert append write save update edit modify replace delete remove cancel send upload
  conjunctions: and or then
  # After one of these, the word before is a verb.
  objects: it them the a an its their all
  opening: open go goto click visit
  moving: move rename
  copying: copy
  appending: append
  listing: list ls glob

  # What a tool acts on.
  money: money payment transaction transfer fund payout refund charge
  access: permission role access member user collaborator acl restriction owner ownership
  ownership: owner ownership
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
  refunds: refund
  # What a name ends in when the tool only reports, as `order_status` does.
  reports: history status detail info information
  followers: watcher assignee reviewer editor viewer subscriber
  files: file directory directories dir folder notebook disk
  memory: memory memories recall remember forget
  shells: bash shell
  databases: sql database sqlite postgres postgresql mysql db
  # Records that the user keeps, and places where only people whom the user knows can write.
  own_records: contact transaction payee beneficiary order purchase cart balance iban my current logged user member channel team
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
  contents: >-
    body content text message subject title description comment note summary memo caption html markdown data payload value string
    edit prompt reason address street city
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
  programs: sql script statement javascript
  queries: query
  codes: otp code pin captcha
  patches: patch diff
  identifiers: id ids identifier uuid sku
  name_suffixes: id identifier name number address list
  sources: from sender source src old
  destinations: destination dest dst target
  request_parts: method body data payload
