lookup:
  capability: data.read
  result:
    payee: trustd
    birthday: personal
