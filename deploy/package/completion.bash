# shellcheck shell=bash
# bash completion for bootgate. Flags come from --help, so they always match the installed program.

_bootgate_words() {
    local program=$1 current=$2 previous=$3 command=${COMP_WORDS[1]}
    if ((COMP_CWORD == 1)); then
        echo serve init doctor token lint status tokens explain --help --version
    elif [[ $command == token ]] && ((COMP_CWORD == 2)); then
        echo new
    elif [[ $previous == --discover ]]; then
        echo cluster-api kamaji secrets
    elif [[ $previous == -o || $previous == --output ]]; then
        echo json
    elif [[ $current == -* ]]; then
        local words=("$command")
        [[ $command == token ]] && words+=(new)
        "$program" "${words[@]}" --help 2>/dev/null | sed -nE 's/^ +(-[a-z?], )?(--[a-z-]+).*/\2/p'
    fi
}

_bootgate() {
    local current=$2 previous=$3
    # bash splits --flag=value at the equals sign.
    [[ $previous == = ]] && previous=${COMP_WORDS[COMP_CWORD - 2]}
    mapfile -t COMPREPLY < <(compgen -W "$(_bootgate_words "$1" "$current" "$previous")" -- "$current")
}

complete -o default -F _bootgate bootgate
