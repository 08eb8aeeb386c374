# On a failure, the TARGET_FILES line tells Reconvene whose work to send back.
check() {
    [ "$2" = "$3" ] && return
    echo "$1 gave '$2', but '$3' is right"
    echo "TARGET_FILES: $1"
    exit 1
}
check total.sh "$(sh total.sh 250 199)" 539
check receipt.sh "$(sh receipt.sh 250 199)" "To pay: 5.39"
echo "2 tests pass"
