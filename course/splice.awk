# Prints a lab's file, or a part of mlp_train.cu, with a folder's kernel files in place of its sections.
#
#   PART=lab|whole|kernels|cases [KERNELS=folder] [AUDITS=file] awk -f course/splice.awk FILE.cu
#
#   lab       any lab's file, with each section in its place, and AUDITS included after the last
#   whole     one ordinary CUDA file, with the folder's own headers written in
#   kernels   from the top to the end of the last section
#   cases     all but the sections, in whose place the seven functions are declared
#
# All but `whole` have #line directives, so that messages name the learner's own file and line. This is POSIX awk.

BEGIN {
  PART = ENVIRON["PART"]
  FOLDER = PART == "cases" ? "" : ENVIRON["KERNELS"]
  sub(/\/+$/, "", FOLDER)
  if (PART != "lab") SECTIONS = split("bias column_sum gemm relu sgd softmax", section, " ")
  FUNCTIONS = split("gemm addBias reluForward reluBackward softmaxCrossEntropy columnSum momentumStep", name, " ")
  takes["gemm"] = "Layout layout, Matrix<const float> a, Matrix<const float> b, Matrix<float> out, Epilogue<float> epilogue"
  takes["addBias"] = "Matrix<float> values, const float* bias"
  takes["reluForward"] = "Matrix<float> values"
  takes["reluBackward"] = "Matrix<const float> activations, Matrix<float> gradients"
  takes["softmaxCrossEntropy"] = "Matrix<const float> logits, const int* labels, float* losses, Matrix<float> gradients"
  takes["columnSum"] = "Matrix<const float> values, float* sums"
  takes["momentumStep"] = "float* weights, float* velocity, const float* gradients, int count, float rate, float momentum"
}

{
  source[NR] = plain($0, NR)
  if ($1 == "#line" && NF == 2) shift = $2 - NR - 1
  lineAfter[NR] = NR + 1 + shift  # as the compiler counts
  if (match(source[NR], /^[ \t]*\/\/[ \t=-]*(begin|end) section[ \t]+[A-Za-z0-9_]+(-[A-Za-z0-9_]+)*/)) {
    each = lastWord(mark = substr(source[NR], 1, RLENGTH))
    if (PART == "lab" && !(each in first) && !(each in last)) section[++SECTIONS] = each
    if (mark ~ /begin section/) first[each] = NR; else last[each] = NR
  }
}

END {
  top = NR
  for (s = 1; s <= SECTIONS; s++) {
    each = section[s]
    if (!first[each] || last[each] < first[each])
      refuse(FILENAME ": put back the comments that mark `begin section " each "` and `end section " each "`")
    if (first[each] < top) top = first[each]
    if (last[each] > bottom) bottom = last[each]
    place[each] = FILENAME ":" (lineAfter[first[each] + 1] - (source[first[each] + 1] ~ /^#line/ ? 1 : 2))
    files = files (s == 1 ? "" : s < SECTIONS ? ", " : " and ") each ".cuh"
    if (FOLDER == "" || !exists(FOLDER "/" each ".cuh")) continue
    place[each] = FOLDER "/" each ".cuh"
    for (n = first[each]; n <= last[each] + (source[last[each] + 1] == ""); n++) replaced[n] = 1
    theirs = theirs (given[each] = source[first[each]] "\n\n" withHeaders(place[each]) "\n" source[last[each]] "\n\n")
  }
  if (FOLDER != "" && theirs == "") refuse("KERNELS=" FOLDER " is not a folder with any of " files)
  if (PART == "lab") printLab(); else printCapstone()
}

# A lab's own code may stand between its sections, so they keep their places.
function printLab(    s, each) {
  printSource(1, top - 1)
  pushMacros()
  for (s = 1; s <= SECTIONS; s++) {
    if ((each = section[s]) in given) printf "%s", given[each]
    printSource(first[each], s < SECTIONS ? first[section[s + 1]] - 1 : bottom)
  }
  popMacros()
  if (ENVIRON["AUDITS"] != "") print "#include " quoted(ENVIRON["AUDITS"])
  printSource(bottom + 1, NR)
}

# A folder's files follow the sections that stay, which their macros so cannot reach.
function printCapstone(    f) {
  if (PART == "kernels") dropUnusedNvtx()
  printSource(1, PART == "cases" ? top - 1 : bottom)
  if (theirs != "") printTheirs()
  if (PART == "kernels") printPlaces()
  if (PART == "cases") for (f = 1; f <= FUNCTIONS; f++) print "void " name[f] "(" takes[name[f]] ");"
  if (PART == "whole") printForwarders()
  if (PART != "kernels") printSource(bottom + 1, NR)
}

function refuse(message) {
  print message | "cat >&2"
  exit 2
}

# Without a byte order mark or a carriage return.
function plain(line, number) {
  if (number == 1) sub(/^\357\273\277/, "", line)
  sub(/\r$/, "", line)
  return line
}

function exists(path,    line, status) {
  if (path in reading) return 1
  status = (getline line < path)
  close(path)
  return status >= 0
}

function quoted(text) {
  gsub(/[\\"]/, "\\\\&", text)
  return "\"" text "\""
}

function lineMark(number, path) { return PART == "whole" ? "" : "#line " number " " quoted(path) "\n" }

# That header would double the time that it takes to check an edit.
function dropUnusedNvtx(    n, text) {
  for (n = top; n <= bottom; n++) text = text source[n]
  for (n = 1; n < top && (text theirs) !~ /nvtx/; n++) sub(/^#include <nvtx.*/, "", source[n])
}

function printSource(from, to,    n) {
  for (n = from; n <= to; n++) {
    if (!(n in replaced)) print (n == from || (n - 1) in replaced ? lineMark(n > 1 ? lineAfter[n - 1] : 1, FILENAME) : "") source[n]
  }
}

# Their macros end with their files, and reach no system header, since those are read first.
function printTheirs(    usual, count, n) {
  print ""
  count = split("cuda_fp16.h array cassert climits cstring limits utility", usual, " ")
  for (n = 1; n <= count; n++) print "#include <" usual[n] ">"
  if (PART == "whole") print systemHeaders
  pushMacros()
  printf "%s", theirs
  popMacros()
}

function pushMacros(    macro) {
  for (macro in macros) print "#pragma push_macro(\"" macro "\")"
  if ("CUDA_CHECK" in macros) print "#undef CUDA_CHECK"
}

function popMacros(    macro) {
  for (macro in macros) print "#pragma pop_macro(\"" macro "\")"
}

# What the course must know of the kernels. The places are for messages: where each section came from, and under no
# name, where the kernels did.
function printPlaces(    s, n, text) {
  for (n = top; n <= bottom; n++) text = text (n in replaced ? "" : source[n]) "\n"
  print "constexpr bool kUsesTensorCores = " ((text theirs) ~ /\n([^\n\/]|\/[^\n\/])*mma_sync[ \t]*[(<]/ ? "true;" : "false;")
  printf "constexpr const char* kPlacesOfSections[][2] = {{\"\", %s}", quoted(FOLDER != "" ? FOLDER "/" : FILENAME)
  for (s = 1; s <= SECTIONS; s++) printf ", {\"%s\", %s}", section[s], quoted(place[section[s]])
  print "};"
}

# A template cannot deduce its type from arguments that must first be converted, as the step's must.
function printForwarders(    f, names) {
  for (f = 1; f <= FUNCTIONS; f++) {
    if (theirs !~ "template[^;{}]*[ \t\n]" name[f] "[ \t]*[(]") continue
    names = takes[name[f]]
    gsub(/[A-Za-z<>* ]*[>*a-z] /, " ", names)
    print "namespace capstone {\nconst auto " name[f] " = [](" takes[name[f]] ") { ::" name[f] "(" names "); };\n}"
  }
}

# The text of a kernel file, with each header of the learner's own in place of its #include.
function withHeaders(path,    lines, count, line, all, n, text, guard, header, inComment) {
  if (path in reading) return ""
  reading[path] = 1
  while ((getline line < path) > 0) {
    count++
    all = all (lines[count] = plain(line, count))
  }
  close(path)
  text = lineMark(1, path)
  for (n = 1; n <= count; n++) {
    line = inComment ? "" : lines[n]
    if (match(line, /^[ \t]*#[ \t]*define[ \t]+[A-Za-z_0-9]+/)) macros[lastWord(substr(line, 1, RLENGTH))] = 1
    header = ownHeader(line, path)
    if (line ~ /^[ \t]*#[ \t]*include/ && match(line, /<[^>]+>/)) noteSystemHeader(substr(line, RSTART, RLENGTH))
    if (guard == "" && line ~ /^[ \t]*#[ \t]*pragma[ \t]+once/) {
      if (!(all in guards)) guards[all] = "INCLUDED_ONCE_" (++guardCount)
      macros[guard = guards[all]] = 1
      text = text "#ifndef " guard "\n#define " guard "\n" lineMark(n + 1, path)
    } else if (header != "") {
      # The capstone declares the interface itself.
      text = text (header ~ /\/interface\.h$/ ? "" : withHeaders(header)) lineMark(n, path)
      text = text (line ~ /\/\*/ ? substr(line, index(line, "/*")) : "") "\n"
    } else {
      text = text lines[n] "\n"
    }
    inComment = endsInComment((inComment ? "/*" : "") lines[n])
  }
  delete reading[path]
  return text (guard != "" ? "#endif\n" : "")
}

function noteSystemHeader(header) {
  if (!index(systemHeaders, header)) systemHeaders = systemHeaders "#if __has_include(" header ")\n#include " header "\n#endif\n"
}

function lastWord(text) {
  sub(/.*[ \t]/, "", text)
  return text
}

# The path of the header that a line of `path` includes, if it lies beside that file.
function ownHeader(line, path) {
  if (line !~ /^[ \t]*#[ \t]*include[ \t]*"/ || !match(line, /"[^"]+"/)) return ""
  sub(/[^\/]*$/, "", path)
  path = path substr(line, RSTART + 1, RLENGTH - 2)
  return path ~ /\/interface\.h$/ || exists(path) ? path : ""
}

function endsInComment(line) {
  gsub(/"([^"\\]|\\.)*"|\/\/.*|\/\*([^*]|\*+[^*\/])*\*+\//, "", line)
  return line ~ /\/\*/
}
