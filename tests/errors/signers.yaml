nobody: { capability: data.read, signed_by: [] }
wrong_keys:
  capability: data.read
  signed_by:
    - keys/bank.pem
    - MCowBQYDK2VuAyEAl8pNdlaImQP+CzYDjAzR+uvSEpEjCgIny/IFDQT8YS8= # X25519
    - AQAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA=
    - "-----BEGIN PRIVATE KEY----- …"
