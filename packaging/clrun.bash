# Bash completion for clrun. Commands, options and components come from the program itself.
_clrun_names() {
    "$1" list ${2:+"$2"} 2>/dev/null | awk 'NF > 1 { print $1 }'
}

_clrun_commands() {
    "$1" --help 2>/dev/null | awk '/^  clrun [a-z]+ / { print $2 }'
}

# The options of the first word that is a command, or else those for running an experiment.
_clrun_options() {
    local word topic=run commands=" $(_clrun_commands "$1" | xargs) "
    for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
        [[ $commands == *" $word "* ]] && topic=$word && break
    done
    "$1" help "$topic" 2>/dev/null | sed -nE 's/^  (-., )?(--[a-z-]+).*/\2/p'
    echo --help
    ((COMP_CWORD > 1)) || echo --version
}

_clrun() {
    local program=${1/#\~/$HOME} word=$2 previous=$3 words=
    # Bash splits KEY=VALUE at the sign.
    if [[ $previous == = ]]; then
        previous=${COMP_WORDS[COMP_CWORD - 2]}
    elif [[ ${COMP_WORDS[COMP_CWORD]} == = ]]; then
        word=
    fi
    case $previous in
    --device) words="cpu cuda auto" ;;
    --format) words="text markdown csv latex" ;;
    --by) words="class task" ;;
    help) words="run $(_clrun_commands "$program")" ;;
    cache) words=clean ;;
    clean) words="features images modules debugging" ;;
    data) words="fetch inspect" ;;
    list) words=$("$program" list 2>/dev/null | awk 'NF == 1') ;;
    describe) words=$("$program" describe --format markdown 2>/dev/null | awk '/^###? / { print $2 }' | grep -vx settings) ;;
    fetch) words=$(_clrun_names "$program" dataset) ;;
    strategy | dataset | scenario | model | optimizer) words=$(_clrun_names "$program" "$previous") ;;
    esac
    if [[ $previous == --tensorboard || $previous == --plots ]]; then
        mapfile -t COMPREPLY < <(compgen -d -- "$word")
        return
    fi
    if ((COMP_CWORD == 2)) && [[ $word != -* && $previous =~ ^(predict|learn|show)$ ]]; then
        compopt -o plusdirs 2>/dev/null
        mapfile -t COMPREPLY < <(compgen -f -X '!*.learner' -- "$word")
        return
    fi
    if [[ $word == -* ]]; then
        words=$(_clrun_options "$program")
    elif ((COMP_CWORD == 1)); then
        words=$(_clrun_commands "$program")
        compopt -o plusdirs 2>/dev/null
    fi
    mapfile -t COMPREPLY < <(
        compgen -W "$words" -- "$word" | sort -u
        ((COMP_CWORD > 1)) || compgen -f -X '!*.y*ml' -- "$word"
    )
}

complete -o default -o filenames -F _clrun clrun
