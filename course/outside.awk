# Warns of the first line that a learner has added or changed outside the marked sections.
#
#   awk -f course/outside.awk AS_HANDED_OUT FILE.cu

/\/\/[ \t=-]*(begin|end) section/ { inside = /begin section/ }
{ line = $0; gsub(/[ \t\r]/, "", line) }
NR == FNR { if (!inside) handedOut[line]; next }

# The first line may have gained a byte order mark. The grader keeps an #include of a system header.
FNR > 1 && !inside && !(line in handedOut) && line !~ /^#include</ {
  print FILENAME ":" FNR ": warning: this is outside the marked sections, so the grader will not use it"
  exit
}
