# Turns the --help of one command, as CLI11 lays it out, into a subsection of
# the manual. The variable `command` names it.

function escaped(text) {
  gsub(/\\/, "\\e", text)
  gsub(/-/, "\\-", text)
  return text
}

# A line that begins with a dot or a quote would be a request.
function say(text) {
  sub(/^ +/, "", text)
  if (text != "") print (text ~ /^[.']/ ? "\\&" : "") escaped(text)
}

function begin_entry(text,    names) {
  sub(/ +$/, "", text)
  names = text
  sub(/ .*/, "", names)
  print ".TP\n\\fB" escaped(names) "\\fR" escaped(substr(text, length(names) + 1))
}

{ line[NR] = $0 }

END {
  column = 30  # The width before a description.
  indent = sprintf("%" column "s", "")
  print ".SS siglane " command
  for (i = 1; i <= NR; ++i) {
    text = line[i]
    if (text ~ /^ *$/) {
      in_list = 0
      new_paragraph = 1
    } else if (sub(/^Usage: .*siglane[a-z ]*/, "", text)) {
      print ".PP\n\\fBsiglane " command "\\fR " escaped(text)
    } else if (text ~ /^[A-Z][^:]*:$/ && line[i + 1] ~ /^  [^ ]/) {
      in_list = 1
      if (text !~ /^(Options|Positionals|Subcommands):/) print ".PP\n\\fI" escaped(text) "\\fR"
    } else if (in_list && text ~ /^  [^ ]/) {
      if (text ~ /^  -h,--help /) continue
      # An entry too long for the column has its description on the next line.
      if (index(line[i + 1], indent) == 1 && substr(text, column - 1, 2) != "  ") {
        begin_entry(substr(text, 3))
      } else {
        begin_entry(substr(text, 3, column - 2))
        say(substr(text, column + 1))
      }
    } else {
      if (!in_list && i > 1) print (new_paragraph ? ".PP" : ".br")
      new_paragraph = 0
      say(text)
    }
  }
}
