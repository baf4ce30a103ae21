# Completion for jetprof and jetprof-recv. The tables are filled in from their --help.

_jetprof_flags() {
  case $1 in
    # @FLAGS@
    *) return 1 ;;
  esac
}

# Prints the choices for "COMMAND FLAG", if any. Fails if the flag takes no value.
_jetprof_values() {
  case $1 in
    # @VALUES@
    *) return 1 ;;
  esac
}

# Where nothing is offered, bash completes file names.
_jetprof() {
  local command=${COMP_WORDS[0]##*/} word=${COMP_WORDS[COMP_CWORD]} words
  if [[ $command == jetprof && ${COMP_WORDS[1]} != -* ]]; then command+=" ${COMP_WORDS[1]}"; fi
  COMPREPLY=()
  if [[ ${COMP_WORDS[COMP_CWORD - 1]} == -- ]]; then
    mapfile -t COMPREPLY < <(compgen -c -- "$word")
    return
  elif [[ " ${COMP_WORDS[*]:0:COMP_CWORD} " == *" -- "* ]]; then
    return
  elif [[ $command == "jetprof "* ]] && ((COMP_CWORD == 1)); then
    words="@COMMANDS@"
  elif words=$(_jetprof_values "$command ${COMP_WORDS[COMP_CWORD - 1]}"); then
    :
  elif [[ $word == -* ]]; then
    words=$(_jetprof_flags "$command")
  else
    words=$(_jetprof_values "$command ")
  fi
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}

complete -o default -F _jetprof jetprof jetprof-recv
