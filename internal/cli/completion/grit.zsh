#compdef grit
# Completion for grit. To load it, after compinit: source <(grit completion zsh)

_grit() {
	local -a lines
	lines=("${(@f)$(${~words[1]} completion words -- "${(@)words[2,CURRENT]}" 2>/dev/null)}")
	case $lines[1] in
	words)
		lines=("${(@)lines[2,-1]/$'\t'/:}")
		_describe grit lines
		;;
	folders) _files -/ ;;
	programs) _command_names -e ;;
	*) _files ;;
	esac
}

if [[ $funcstack[1] == _grit ]]; then
	_grit "$@"
else
	compdef _grit grit
fi
