"""The figures. Each first works out what it shows, as plain data, and then draws that."""
