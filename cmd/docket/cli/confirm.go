package cli

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"strings"
)

// confirm prints what an irreversible action will do, and returns nil if the user agrees to it.
// Without a terminal there is nobody to ask, so it returns an error that names --yes.
func (c *call) confirm(consequence string) error {
	fmt.Fprintf(c.errs, "%s\nThis cannot be undone.\n", consequence)
	if !isTerminal(os.Stdin) || !isTerminal(c.errs) {
		return errors.New("nothing has been changed; pass --yes to confirm")
	}
	fmt.Fprint(c.errs, "Continue? [y/N] ")
	answer, _ := bufio.NewReader(os.Stdin).ReadString('\n') // end of input declines
	switch strings.ToLower(strings.TrimSpace(answer)) {
	case "y", "yes":
		return nil
	default:
		return errors.New("not confirmed; nothing has been changed")
	}
}
