# Takes file names apart with the shell's own expansions, and now and then starts a program.
declare -A counts
for ((pass = 0; pass < $1; pass++)); do
    path="/data/set$((pass % 40))/image$pass.png"
    folder=${path%/*}
    counts[$folder]=$((${counts[$folder]:-0} + 1))
    ((pass % 100)) || basename "$path"
done
