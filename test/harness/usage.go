package harness

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// clockTick is the unit of the times in /proc, which Linux fixes for programs.
const clockTick = 10 * time.Millisecond

// CPU returns the user and system time of the server and its living
// descendants. It needs Linux's /proc.
func (p *Process) CPU() (time.Duration, error) {
	files, err := filepath.Glob("/proc/[0-9]*/stat")
	if err != nil {
		return 0, err
	}
	ticks, children := map[int]int64{}, map[int][]int{}
	for _, file := range files {
		if pid, parent, used, ok := readStat(file); ok {
			ticks[pid], children[parent] = used, append(children[parent], pid)
		}
	}
	if _, found := ticks[p.PID()]; !found {
		return 0, fmt.Errorf("process %d is not in /proc", p.PID())
	}
	var total int64
	for family := []int{p.PID()}; len(family) > 0; family = append(family[1:], children[family[0]]...) {
		total += ticks[family[0]]
	}
	return time.Duration(total) * clockTick, nil
}

// readStat is not ok for a process that has exited since it was listed.
func readStat(file string) (pid, parent int, ticks int64, ok bool) {
	stat, err := os.ReadFile(file)
	if err != nil {
		return 0, 0, 0, false
	}
	// The command's name, in parentheses, may hold anything, so count fields from its end.
	const parentField, userField, systemField = 1, 11, 12
	text := string(stat)
	fields := strings.Fields(text[strings.LastIndexByte(text, ')')+1:])
	if len(fields) <= systemField {
		return 0, 0, 0, false
	}
	var user, system int64
	_, err = fmt.Sscan(strings.Join([]string{filepath.Base(filepath.Dir(file)), fields[parentField], fields[userField], fields[systemField]}, " "),
		&pid, &parent, &user, &system)
	return pid, parent, user + system, err == nil
}

// ResidentBytes returns the server's resident memory now. It needs Linux's /proc.
func (p *Process) ResidentBytes() (int64, error) { return p.statusBytes("VmRSS:") }

// PeakResidentBytes returns the most that has been resident since the last Start.
func (p *Process) PeakResidentBytes() (int64, error) { return p.statusBytes("VmHWM:") }

func (p *Process) statusBytes(key string) (int64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.PID()))
	if err != nil {
		return 0, err
	}
	for line := range strings.Lines(string(status)) {
		if fields := strings.Fields(line); len(fields) > 1 && fields[0] == key {
			kibibytes, err := strconv.ParseInt(fields[1], 10, 64)
			return kibibytes << 10, err
		}
	}
	return 0, fmt.Errorf("process %d reports no %s", p.PID(), key)
}
