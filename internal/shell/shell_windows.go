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
	f, err := startSuspended(command)
	if err != nil {
		return nil, err
	}
	err = resume(uint32(command.Process.Pid))
	if err == nil && !isServer {
		// What a command puts in the background may outlive us.
		err = f.setLimits(0)
	}
	if err != nil {
		f.abandon(command)
		return nil, err
	}
	return f, nil
}

// startSuspended puts the shell in a job before it runs, so that no child escapes.
// The job ends with this process, since nothing else would resume the shell. One
// race remains: os/exec cannot create a process inside a job, so if we are killed
// just before it joins, it stays suspended.
func startSuspended(command *exec.Cmd) (*family, error) {
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return nil, os.NewSyscallError("CreateJobObject", err)
	}
	f := &family{job: job}
	command.SysProcAttr.CreationFlags = windows.CREATE_SUSPENDED
	err = f.setLimits(windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE)
	if err == nil {
		err = command.Start()
	}
	if err != nil {
		f.release()
		return nil, err
	}
	if err := f.add(uint32(command.Process.Pid)); err != nil {
		f.abandon(command)
		return nil, err
	}
	return f, nil
}

// abandon ends a shell that could not be set going.
func (f *family) abandon(command *exec.Cmd) {
	_ = command.Process.Kill()
	f.release()
	_ = command.Wait() // It can only say that it was killed.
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

func (f *family) add(id uint32) error {
	process, err := windows.OpenProcess(windows.PROCESS_SET_QUOTA|windows.PROCESS_TERMINATE, false, id)
	if err != nil {
		return os.NewSyscallError("OpenProcess", err)
	}
	defer closeHandle(process)
	return os.NewSyscallError("AssignProcessToJobObject", windows.AssignProcessToJobObject(f.job, process))
}

// resume looks the process's thread up, since os/exec does not keep its handle.
func resume(id uint32) error {
	threads, err := windows.CreateToolhelp32Snapshot(windows.TH32CS_SNAPTHREAD, 0)
	if err != nil {
		return os.NewSyscallError("CreateToolhelp32Snapshot", err)
	}
	defer closeHandle(threads)
	entry := windows.ThreadEntry32{Size: uint32(unsafe.Sizeof(windows.ThreadEntry32{}))}
	err = windows.Thread32First(threads, &entry)
	for err == nil && entry.OwnerProcessID != id {
		err = windows.Thread32Next(threads, &entry)
	}
	if err != nil {
		return errors.New("the shell's thread cannot be found")
	}
	thread, err := windows.OpenThread(windows.THREAD_SUSPEND_RESUME, false, entry.ThreadID)
	if err != nil {
		return os.NewSyscallError("OpenThread", err)
	}
	defer closeHandle(thread)
	_, err = windows.ResumeThread(thread)
	return os.NewSyscallError("ResumeThread", err)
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

// exists reports whether any of the processes is left.
func (f *family) exists() bool {
	counts := new(accounting)
	var pinner runtime.Pinner // The call takes the address as a number.
	pinner.Pin(counts)
	defer pinner.Unpin()
	address, size := uintptr(unsafe.Pointer(counts)), uint32(unsafe.Sizeof(*counts))
	err := windows.QueryInformationJobObject(f.job, windows.JobObjectBasicAccountingInformation, address, size, nil)
	return err == nil && counts.activeProcesses > 0
}

func (f *family) release() { closeHandle(f.job) }

func closeHandle(handle windows.Handle) { _ = windows.CloseHandle(handle) }
