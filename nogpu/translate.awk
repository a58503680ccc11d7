# Rewrites the few pieces of CUDA's syntax that no macro can, so that a C++ compiler takes a CUDA program too.
#
#   OUT=build/program awk -f nogpu/translate.awk program.cu
#
# OUT.cuh gets the program line for line, so that a compiler's errors name its own file and line. It is compiled
# inside a namespace, so the headers that it includes are listed in OUT_includes.h, to be read first. They are not
# translated. nogpu/emulator/pass_syntax.h defines the MLP_ macros. This is POSIX awk.

BEGIN {
  OF_CUDA = "^(atomic(Add|Sub|Min|Max|Exch|CAS)|min|max|rsqrtf?|make_(float|int|uint)[234]|__ldg|__shfl(_up|_down|_xor)?_sync)$"
  OF_C = "^(abs|(fabs|fmin|fmax|fma|exp|log|sqrt|floor|tanh)f?)$"
}

{ readSource($0) }

END {
  for (t = 1; t <= tokens; t++) {
    if (token[t] == "<<<" && token[t - 1] != "operator") translateLaunch(t)
    if (token[t] == "__shared__" && token[t - 1] != "define") translateShared(t)
    if (token[t] == "__launch_bounds__") translateBounds(t)
    if (token[t] ~ OF_CUDA || token[t] ~ OF_C || token[t] ~ /^(__|cuda[A-Z])/) translateBuiltIn(t)
    if (token[t] == "\"C\"" && token[t - 1] == "extern") text[t] = "\"C++\""  # there are two of each function
    if (token[t] == "main" && token[t - 1] == "int" && !inBody) translateMain(t)
    if (token[t] == "{" && !directive[t]) inBody += (isBody[++braces] = !opensNamespace(t))
    if (token[t] == "}" && !directive[t] && braces > 0) inBody -= isBody[braces--]
    used[token[t]] = 1
  }
  writeFiles()
}

# Reading. The file becomes one list: token[t], the space[t] and comments before it, and the number of the
# preprocessor directive[t] that it is in, or 0.

function exists(path,    line, status) {
  status = (getline line < path)
  close(path)
  return status >= 0
}

# n is the line's number, as a compiler would give it.
function readSource(line) {
  if (NR == 1) sub(/^\357\273\277/, "", line)  # a byte order mark
  if (NR == 1 && line !~ /^#line/) pending = "#line 1 \"" FILENAME "\"\n"
  sub(/\r$/, "", line)
  n++
  if (inComment || line !~ /^[ \t]*#/) {
    readLine(line)
  } else if (line ~ /^#line [0-9]/) {
    n = substr(line, 7) - 1
    pending = pending line "\n"
  } else if (line ~ /^[ \t]*#[ \t]*pragma[ \t]+(unroll|nv_)[^*\\]*$/) {
    pending = pending "#ifndef MLP_EMULATED\n#line " n "\n" line "\n#else\n#line " n "\n"
    sub(/\/\/.*/, "", line)
    if (sub(/^.*pragma[ \t]+unroll/, "", line)) pending = pending "MLP_UNROLLED(" line ")"
    pending = pending "\n#endif\n#line " (n + 1) "\n"
  } else if (line ~ /^[ \t]*#[ \t]*include/ && match(line, /<[^>]+>|"[^"]+"/)) {
    hoistInclude(substr(line, RSTART, RLENGTH))
    readLine(line ~ /^[^\/]*(\/[^\/*][^\/]*)*\/\*/ ? substr(line, index(line, "/*")) : "")
  } else {
    readLine(line)
  }
}

function hoistInclude(name,    ours) {
  ours = "nogpu/include/" substr(name, 2, length(name) - 2)
  if (exists(ours)) {  # nvcc reads CUDA's own header, and then the emulator's of the same name
    if (!hoisted[name]++) includes = includes "#ifdef __CUDACC__\n#include " name "\n#endif\n#include <" ours ">\n"
    return
  }
  if (!hoisted[name]++) includes = includes "#if __has_include(" name ")\n#include " name "\n#endif\n"
  # Once g++ has been asked whether a missing header is there, it says nothing at the #include.
  pending = pending "#if !__has_include(" name ")\n#line " n "\n#error there is no header " name "\n#endif\n#line " n "\n"
}

function readLine(line,    size) {
  if (!continued) thisDirective = (!inComment && line ~ /^[ \t]*#/) ? ++directives : 0
  continued = (line ~ /\\$/)
  for (; line != ""; line = substr(line, size + 1)) {
    if (inComment) {
      inComment = !index(line, "*/")
      size = inComment ? length(line) : index(line, "*/") + 1
    } else if (match(line, /^([ \t]+|\/\/.*|\/\*|\\$)/)) {
      size = RLENGTH
      inComment = (substr(line, 1, 2) == "/*")
    } else {
      size = match(line, /^([A-Za-z_][A-Za-z_0-9]*|[0-9][A-Za-z_0-9.']*|"([^"\\]|\\.)*"|'([^'\\]|\\.)*'|::|<< ?<)/) ? RLENGTH : 1
      token[++tokens] = (line ~ /^<< </) ? "<<<" : substr(line, 1, size)
      text[tokens] = substr(line, 1, size)
      space[tokens] = pending
      directive[tokens] = thisDirective
      if (thisDirective && token[tokens - 1] == "define") macros[token[tokens]] = 1
      pending = ""
      continue
    }
    pending = pending substr(line, 1, size)
  }
  pending = pending "\n"
}

# Rewriting. It changes text[t], and adds no line.

function isName(t) { return token[t] ~ /^[A-Za-z_]/ }
function wrap(first, last, before, after) {
  text[first] = before text[first]
  text[last] = text[last] after
}

# The bracket that matches the one at t, looking forwards (1) or backwards (-1).
function partner(t, other, step,    own, depth) {
  for (own = token[t]; t in token; t += step) {
    depth += (token[t] == own) - (token[t] == other)
    if (depth == 0) return t
  }
  return 0
}

function opensNamespace(t) {
  if (token[t - 1] == "\"C\"") return 1
  for (t--; token[t] != "namespace" && (isName(t) || token[t] == "::"); t--) {}
  return token[t] == "namespace"
}

# kernel<T><<<grid, block>>>(a, b) becomes MLP_LAUNCH((kernel<T>), (grid, block), (a, b)).
function translateLaunch(t,    first, end, last) {
  first = t - 1
  if (token[first] == ")") first = partner(first, "(", -1)
  else if (token[first] == "]") first = partner(first, "[", -1) - 1
  else if (token[first] == ">") first = partner(first, "<", -1) - 1
  while (token[first - 1] == "::" || (token[first - 1] == "#" && token[first - 2] == "#"))
    first -= (token[first - 1] == "#") ? 3 : 1 + isName(first - 2)
  for (end = t; end <= tokens && token[end] token[end + 1] token[end + 2] token[end + 3] != ">>>("; end++) {
    if (token[end] == ";") return  # the compiler will say what is wrong
  }
  if (first < 1 || end > tokens || !(last = partner(end + 3, ")", 1))) return
  text[t] = "), ("
  text[end] = "),"
  text[end + 1] = text[end + 2] = ""
  wrap(first, last, "MLP_LAUNCH((", ")")
}

# The first token of the declaration that t is in.
function declarationStart(t,    open) {
  for (; directive[t - 1] == directive[t] && token[t - 2] != "define"; t--) {
    open = (token[t - 1] == ")") ? partner(t - 1, "(", -1) : 0
    if (open && token[open - 1] ~ /^(alignas|__align__|__attribute__|decltype)$/) t = open + 1
    else if (t == 1 || token[t - 1] ~ /^[;{}:)]$/) break
  }
  return t
}

# On the CPU, __shared__ must come first, and an extern array becomes a pointer to the block's dynamic memory.
function translateShared(t,    first, at, isExtern, name, type, alias) {
  first = declarationStart(t)
  for (at = first; at <= tokens && token[at] != ";" && directive[at] == directive[t]; at++) {
    if (token[at] == "alignas" || token[at] == "__align__") {
      wrap(at, partner(at + 1, ")", 1), "MLP_ON_GPU(", ")")
      at = greatest(at, partner(at + 1, ")", 1))
    } else if (token[at] == "extern") {
      isExtern = 1
    } else if (name == "" && isName(at) && token[at + 1] == "[") {
      name = token[at]
      type = type " " (alias = "MLP_SHARED_TYPE_" t)
    } else if (at != t) {
      type = type (space[at] == "" ? "" : " ") token[at]
    }
  }
  if (isExtern && name != "") {
    wrap(first, at - 1, "MLP_ON_GPU(", ") MLP_ON_CPU(typedef " type "; ")
    text[at - 1] = text[at - 1] ((inBody || directive[t]) ? "MLP_LOCAL" : "MLP_GLOBAL") "_EXTERN_SHARED(" alias ", " name "))"
  } else if (first < t) {
    wrap(t, t, "MLP_ON_GPU(", ")")
    text[first] = "MLP_ON_CPU(__shared__) " text[first]
  }
}

# The program is inside a namespace. There ::atomicCAS would miss the emulator's, and the program's own atomicMax
# would hide CUDA's rather than overload it.
function translateBuiltIn(t) {
  if (token[t - 1] == "::" && token[t] !~ OF_C && (token[t - 2] == "return" || !(isName(t - 2) || token[t - 2] == ">")))
    text[t - 1] = ""
  if (inBody || directive[t] || token[t + 1] != "(" || !isName(t - 1)) return
  if (token[t] ~ OF_C) overloaded = overloaded " using ::" token[t] ";"
  if (token[t] ~ OF_CUDA) overloaded = overloaded " using MLP_ON_CPU(::emulated)::" token[t] ";"
}

# Inside a namespace, main is an ordinary function, which must return a value.
function translateMain(t,    body) {
  body = partner(t + 1, ")", 1) + 1
  if (token[body] == "{") text[partner(body, "}", 1)] = "return 0; }"
}

function greatest(a, b) { return a > b ? a : b }

# The kernel's body begins by holding its block to the bound.
function translateBounds(t,    last, at, bounds) {
  last = (token[t + 1] == "(") ? partner(t + 1, ")", 1) : 0
  for (at = t + 1; at <= last; at++) bounds = bounds (space[at] == "" ? "" : " ") token[at]
  for (; last && at <= tokens && token[at] != ";" && directive[at] == directive[t]; at++) {
    if (token[at] == "(") at = greatest(at, partner(at, ")", 1))
    if (token[at] != "{") continue
    text[at] = text[at] " MLP_ON_CPU(::mlp::emulator::requireLaunchBounds" bounds ";)"
    return
  }
}

# The program's macros end with the file, since nvcc reads it twice. The emulator plays an H100, unless code
# for that card may be in PTX, which it cannot run.
function writeFiles(    out, name, t) {
  out = ENVIRON["OUT"] ".cuh"
  print "#include <nogpu/emulator/pass_syntax.h>" > out
  print "inline namespace mlp_overloaded {" overloaded " }" > out
  macros["__CUDA_ARCH__"] = 1
  for (name in macros) print "#pragma push_macro(\"" name "\")" > out
  if (("__CUDA_ARCH__" in used) && !("asm" in used) && !("__asm__" in used))
    print "#if defined(MLP_EMULATED) && !defined(__CUDA_ARCH__)\n#define __CUDA_ARCH__ 900\n#endif" > out
  for (t = 1; t <= tokens; t++) printf "%s%s", space[t], text[t] > out
  print pending > out
  for (name in macros) print "#pragma pop_macro(\"" name "\")" > out

  out = ENVIRON["OUT"] "_includes.h"
  print includes (("mma_sync" in used) ? "#define MLP_USES_TENSOR_CORES" : "") > out
}
