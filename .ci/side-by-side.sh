# Runs two functions at once, and fails if either does. The second's output follows the first's. Many steps end with one
# long compilation, which would leave the other cores idle.
side_by_side() (
    log=$(mktemp)
    trap 'cat "$log"; rm "$log"' EXIT
    # Nothing flows through the pipe. Unlike a background job, both of its sides stop at Ctrl-C.
    "$2" >"$log" 2>&1 | "$1"
)
