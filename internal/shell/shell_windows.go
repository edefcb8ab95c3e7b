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

// family is a job object, which holds a shell and the processes that it starts.
type family struct{ job windows.Handle }

func start(command *exec.Cmd, isServer bool) (*family, error) {
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return nil, os.NewSyscallError("CreateJobObject", err)
	}
	f := &family{job: job}
	err = f.startSuspended(command)
	if err == nil {
		err = resume(command.Process)
	}
	if err == nil && !isServer {
		err = f.setLimits(0) // What a command puts in the background may outlive us.
	}
	if err == nil {
		return f, nil
	}
	f.release()
	if command.Process != nil {
		_, _ = command.Process.Kill(), command.Wait() // They can only say that it has ended.
	}
	return nil, err
}

// startSuspended puts the shell in the job before it runs, so that no child escapes.
// The job ends with this process, since nothing else would resume the shell. One
// race remains: os/exec cannot create a process inside a job, so if we are killed
// just before it joins, it stays suspended.
func (f *family) startSuspended(command *exec.Cmd) (err error) {
	if err := f.setLimits(windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE); err != nil {
		return err
	}
	command.SysProcAttr.CreationFlags = windows.CREATE_SUSPENDED
	if err := command.Start(); err != nil {
		return err
	}
	handleErr := command.Process.WithHandle(func(shell uintptr) {
		err = windows.AssignProcessToJobObject(f.job, windows.Handle(shell))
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

func (f *family) setLimits(flags uint32) error {
	limits := new(windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION)
	limits.BasicLimitInformation.LimitFlags = flags
	var pinner runtime.Pinner // The call takes the address as a number.
	pinner.Pin(limits)
	defer pinner.Unpin()
	address, size := uintptr(unsafe.Pointer(limits)), uint32(unsafe.Sizeof(*limits))
	_, err := windows.SetInformationJobObject(f.job, windows.JobObjectExtendedLimitInformation, address, size)
	return os.NewSyscallError("SetInformationJobObject", err)
}

// stop kills the processes at once, since Windows has no signal that asks them
// to end. It waits for them to be gone, at most for the grace.
func (f *family) stop(grace time.Duration) {
	_ = windows.TerminateJobObject(f.job, 1) // Nothing else could end them.
	awaitEnd(f, grace)
}

// accounting is JOBOBJECT_BASIC_ACCOUNTING_INFORMATION, which x/sys lacks.
type accounting struct {
	_               [4]int64
	_, _            uint32
	activeProcesses uint32
	_               uint32
}

func (f *family) exists() bool {
	counts := new(accounting)
	var pinner runtime.Pinner // The call takes the address as a number.
	pinner.Pin(counts)
	defer pinner.Unpin()
	address, size := uintptr(unsafe.Pointer(counts)), uint32(unsafe.Sizeof(*counts))
	err := windows.QueryInformationJobObject(f.job, windows.JobObjectBasicAccountingInformation, address, size, nil)
	return err == nil && counts.activeProcesses > 0
}

func (f *family) release() { _ = windows.CloseHandle(f.job) }
