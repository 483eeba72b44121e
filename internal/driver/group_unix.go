//go:build unix

package driver

import (
	"fmt"
	"os"
	"os/exec"
	"sync"
	"syscall"
)

// watchdog leads the agent's process group and waits on a pipe from this
// process. However this process dies, the pipe closes and the group is ended.
// A parent-death signal would reach only the agent, which is often a wrapper.
const watchdog = `trap '' HUP INT TERM; read -r _; kill -s TERM 0; sleep 1; kill -s KILL 0`

// group is a process group that cannot outlive this process.
type group struct {
	mu     sync.Mutex
	leader *exec.Cmd // nil once reaped, when its id may become another's
	agent  *os.Process
}

func startInGroup(cmd *exec.Cmd) (*group, error) {
	leader := exec.Command("/bin/sh", "-c", watchdog, "stemma-watchdog")
	leader.Dir, leader.Env = "/", []string{"PATH=/usr/bin:/bin"}
	leader.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if _, err := leader.StdinPipe(); err != nil { // leader keeps it open until Wait
		return nil, err
	}
	if err := leader.Start(); err != nil {
		return nil, fmt.Errorf("start the watchdog: %w", err)
	}
	g := &group{leader: leader}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: leader.Process.Pid}
	if err := cmd.Start(); err != nil {
		g.close()
		return nil, err
	}
	g.agent = cmd.Process
	return g, nil
}

// terminate asks every process to stop.
func (g *group) terminate() { g.signal(syscall.SIGTERM) }

// interrupt is Ctrl-C.
func (g *group) interrupt() { g.signal(syscall.SIGINT) }

func (g *group) signal(sig syscall.Signal) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.leader != nil {
		_ = syscall.Kill(-g.leader.Process.Pid, sig)
	}
}

// close kills every process.
func (g *group) close() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.leader == nil {
		return
	}
	_ = syscall.Kill(-g.leader.Process.Pid, syscall.SIGKILL)
	if g.agent != nil {
		_ = g.agent.Kill() // in case it left the group
	}
	_ = g.leader.Wait()
	g.leader = nil
}
