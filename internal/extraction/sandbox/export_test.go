package sandbox

import (
	"context"
	"encoding/gob"
	"io"
)

// Parent runs the parent's side of a task over any pipe.
func Parent(from io.Reader, to io.Writer, task Task, host Host) (Report, error) {
	return (&exchange{ctx: context.Background(), child: &child{to: gob.NewEncoder(to), from: gob.NewDecoder(from)}, host: host}).run(task)
}

// RunHere runs both sides of a task in this process, where a fuzzer sees their coverage. What the child sends is copied to tap.
func RunHere(task Task, host Host, convert func(*Session) error, tap io.Writer) (Report, error) {
	childIn, parentOut := io.Pipe()
	parentIn, childOut := io.Pipe()
	defer parentOut.Close()
	defer parentIn.Close()
	go handleTasks(childIn, io.MultiWriter(tap, childOut), convert, func() {})
	return Parent(parentIn, parentOut, task, host)
}
