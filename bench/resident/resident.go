// Package resident tells how much memory a process has taken.
package resident

import (
	"fmt"
	"os"
	"strings"
)

// Peak returns the most bytes that a running process has had resident, or 0 on any system but Linux.
// The figure that wait4 gives will not do: it starts from the size of the parent.
func Peak(pid int) int64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		return 0
	}
	var kilobytes int64
	_, line, _ := strings.Cut(string(status), "VmHWM:")
	if _, err := fmt.Sscan(line, &kilobytes); err != nil {
		return 0
	}
	return kilobytes << 10
}
