# Completion for grit. To load it: eval "$(grit completion bash)"

_grit() {
	local current=${COMP_WORDS[COMP_CWORD]} kind word _
	COMPREPLY=()
	{
		read -r kind
		while read -r word _; do
			[[ $word == "$current"* ]] && COMPREPLY+=("$word")
		done
	} < <("${1/#\~\//$HOME/}" completion words -- "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
	case $kind in
	folders) compopt +o default -o dirnames 2>/dev/null ;;
	programs) while read -r word; do COMPREPLY+=("$word"); done < <(compgen -c -- "$current") ;;
	words) compopt +o default 2>/dev/null ;;
	esac
	return 0
}

complete -o default -F _grit grit
