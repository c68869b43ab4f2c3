package local

import (
	"fmt"
	"os"
	"strings"
	"syscall"
)

// stopWithParent has the kernel shut Postgres down cleanly if evalboard is killed.
func stopWithParent(attr *syscall.SysProcAttr) { attr.Pdeathsig = syscall.SIGINT }

// isPostgres reports whether pid is a Postgres that is still running.
func isPostgres(pid int) bool {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid)) // absent once it has gone
	return strings.Contains(string(stat), "(postgres) ") && !strings.Contains(string(stat), "(postgres) Z")
}
