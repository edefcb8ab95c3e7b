package shell

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"
)

// checkForShell finds what cmd.exe would run in part or elsewhere, and still exit 0.
func checkForShell(j Job) error {
	if strings.ContainsAny(strings.TrimSpace(j.Line), "\r\n") {
		return errors.New("cmd.exe would run only its first line; join the lines with &&, or put them in a script")
	}
	dir, err := filepath.Abs(j.Dir)
	if err == nil && strings.HasPrefix(dir, `\\`) {
		return fmt.Errorf("cmd.exe cannot run in %s; reach that directory by a drive letter, which `net use` can give it", dir)
	}
	return err
}

func shellCommand(line string) *exec.Cmd {
	interpreter := cmp.Or(os.Getenv("ComSpec"), "cmd.exe")
	command := exec.Command(interpreter)
	// cmd.exe does not undo the quoting that os/exec would give the line.
	command.SysProcAttr = &syscall.SysProcAttr{CmdLine: `"` + interpreter + `" /d /s /c "` + strings.TrimSpace(line) + `"`}
	return command
}

// processTree is a job object, which holds a shell and the processes that it starts.
type processTree struct{ job windows.Handle }

// startCommand lets what the shell puts in the background outlive this process.
func startCommand(command *exec.Cmd) (*processTree, error) { return startInJob(command, 0) }

// startServer has the system kill the server when this process ends, in whatever way.
func startServer(command *exec.Cmd, _ Signal) (*processTree, error) {
	return startInJob(command, windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE)
}

// startInJob starts a shell in a new job object, which has the given limits once the shell runs.
func startInJob(command *exec.Cmd, limits uint32) (*processTree, error) {
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return nil, os.NewSyscallError("CreateJobObject", err)
	}
	t := &processTree{job: job}
	err = t.startSuspended(command)
	if err == nil {
		err = resume(command.Process)
	}
	if err == nil {
		err = t.setLimits(limits)
	}
	if err == nil {
		return t, nil
	}
	t.release()
	if command.Process != nil {
		_, _ = command.Process.Kill(), command.Wait() // They can only say that it has ended.
	}
	return nil, err
}

// startSuspended puts the shell in the job before it runs, so that no child escapes.
// The job ends with this process, since nothing else would resume the shell. One
// race remains: os/exec cannot create a process inside a job, so if we are killed
// just before it joins, it stays suspended.
func (t *processTree) startSuspended(command *exec.Cmd) (err error) {
	if err := t.setLimits(windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE); err != nil {
		return err
	}
	command.SysProcAttr.CreationFlags = windows.CREATE_SUSPENDED
	if err := command.Start(); err != nil {
		return err
	}
	handleErr := command.Process.WithHandle(func(shell uintptr) {
		err = windows.AssignProcessToJobObject(t.job, windows.Handle(shell))
	})
	return os.NewSyscallError("AssignProcessToJobObject", cmp.Or(handleErr, err))
}

// resumeProcess needs no handle of the process's thread, which os/exec does not keep.
var resumeProcess = windows.NewLazySystemDLL("ntdll.dll").NewProc("NtResumeProcess")

func resume(process *os.Process) error {
	var status uintptr
	err := process.WithHandle(func(handle uintptr) { status, _, _ = resumeProcess.Call(handle) })
	if status != 0 {
		err = windows.NTStatus(status)
	}
	return os.NewSyscallError("NtResumeProcess", err)
}

func (t *processTree) setLimits(flags uint32) error {
	limits := new(windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION)
	limits.BasicLimitInformation.LimitFlags = flags
	var pinner runtime.Pinner // The call takes the address as a number.
	pinner.Pin(limits)
	defer pinner.Unpin()
	address, size := uintptr(unsafe.Pointer(limits)), uint32(unsafe.Sizeof(*limits))
	_, err := windows.SetInformationJobObject(t.job, windows.JobObjectExtendedLimitInformation, address, size)
	return os.NewSyscallError("SetInformationJobObject", err)
}

// stop kills the processes at once, since Windows has no signal that asks them
// to end. It waits for them to be gone, at most for the grace.
func (t *processTree) stop(_ Signal, grace time.Duration) {
	_ = windows.TerminateJobObject(t.job, 1) // Nothing else could end them.
	awaitEnd(t, grace)
}

// accounting is JOBOBJECT_BASIC_ACCOUNTING_INFORMATION, which x/sys lacks.
type accounting struct {
	_               [4]int64
	_, _            uint32
	activeProcesses uint32
	_               uint32
}

// exists reports whether any of the processes is left.
func (t *processTree) exists() bool {
	counts := new(accounting)
	var pinner runtime.Pinner // The call takes the address as a number.
	pinner.Pin(counts)
	defer pinner.Unpin()
	address, size := uintptr(unsafe.Pointer(counts)), uint32(unsafe.Sizeof(*counts))
	err := windows.QueryInformationJobObject(t.job, windows.JobObjectBasicAccountingInformation, address, size, nil)
	return err == nil && counts.activeProcesses > 0
}

// release is called once, when the processes are no longer our concern.
func (t *processTree) release() { _ = windows.CloseHandle(t.job) }
