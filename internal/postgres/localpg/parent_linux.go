package localpg

import "syscall"

// StopWithParent has a child interrupted when the thread that started it ends, as it does with its process.
func StopWithParent(attributes *syscall.SysProcAttr) { attributes.Pdeathsig = syscall.SIGINT }
