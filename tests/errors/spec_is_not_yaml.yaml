read_file:
  capability: file.read
read_file:
  capability: file.write
