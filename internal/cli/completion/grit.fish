# Completion for grit. To load it: grit completion fish | source

function __grit_complete
    set -l typed (commandline -opc)
    set -l current (commandline -ct)
    set -l program (string replace -r '^~/' "$HOME/" -- $typed[1])
    set -l lines ($program completion words -- $typed[2..] "$current" 2>/dev/null)
    switch "$lines[1]"
        case words
            string join \n -- $lines[2..]
        case folders
            __fish_complete_directories "$current"
        case programs
            complete -C "$current"
        case '*'
            __fish_complete_path "$current"
    end
end

complete -c grit -f -a '(__grit_complete)'
