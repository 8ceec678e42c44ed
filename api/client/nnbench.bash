# shellcheck shell=bash
# Bash completion for nnbench. The program itself knows what may come next.

_nnbench() {
    local current=${COMP_WORDS[COMP_CWORD]} before=() word index
    # Bash splits --format=csv and http://board:8470 into several words: join them again.
    for ((index = 1; index < COMP_CWORD; index++)); do
        word=${COMP_WORDS[index]}
        if [[ $word == = && ${COMP_WORDS[index - 1]} == --* ]]; then
            continue
        elif ((${#before[@]})) && [[ $word == [=:] || ${before[-1]} == *[=:] ]]; then
            before[-1]+=$word
        else
            before+=("$word")
        fi
    done
    [[ $current == = ]] && current=

    COMPREPLY=()
    while IFS= read -r word; do
        if [[ $word == FILE ]]; then
            [[ $current == -* ]] && continue
            compopt -o filenames 2>/dev/null
            mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen -f -- "$current")
        elif [[ $word == "$current"* && ($word != -* || $current == -*) ]]; then
            COMPREPLY+=("$word")
        fi
    done < <("${1/#\~/$HOME}" --complete "${before[@]}" 2>/dev/null)
}

complete -F _nnbench nnbench
