# Completion of berth for fish. The program itself says what can come next.

function __berth_complete
    set -l words (commandline -opc)
    set -l typed (commandline -ct)
    set -l lines ($words[1] __complete $words[2..] "$typed" 2>/dev/null)
    if test "$lines[1]" = :files
        __fish_complete_path "$typed"
    else
        string join \n -- $lines
    end
end

complete -c berth -f -a '(__berth_complete)'
