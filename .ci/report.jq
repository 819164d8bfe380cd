# Reads the events of "go test -json" as one array. Prints the output of each test that did not pass, and the slowest.
map(select(.Test) | .name = (.Package | split("/") | last) + " " + .Test) | group_by(.name) as $tests
| ($tests[] | select(all(.Action != "pass" and .Action != "skip")) | map(.Output // empty) | add),
  "The slowest tests, in seconds:",
  ([$tests[][] | select(.Elapsed)] | sort_by(-.Elapsed) | .[:40][] | "\(.Elapsed | round)\t\(.name)")
