package shell

import (
	"cmp"
	"errors"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"
)

// stopInterval is how often processes that were killed are looked at.
const stopInterval = 10 * time.Millisecond

func shellCommand(line string) *exec.Cmd {
	interpreter := cmp.Or(os.Getenv("ComSpec"), "cmd.exe")
	command := exec.Command(interpreter)
	// cmd.exe does not undo the quoting that os/exec would give the line.
	command.SysProcAttr = &syscall.SysProcAttr{CmdLine: `"` + interpreter + `" /d /s /c "` + line + `"`}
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
	if err := f.start(command, isServer); err != nil {
		f.release()
		return nil, err
	}
	return f, nil
}

// start keeps the shell suspended until it is in the job, so that no child escapes.
func (f *family) start(command *exec.Cmd, isServer bool) error {
	if isServer {
		if err := f.endWithUs(); err != nil {
			return err
		}
	}
	command.SysProcAttr.CreationFlags = windows.CREATE_SUSPENDED
	if err := command.Start(); err != nil {
		return err
	}
	id := uint32(command.Process.Pid)
	err := f.add(id)
	if err == nil {
		err = resume(id)
	}
	if err != nil {
		_ = command.Process.Kill()
		_ = command.Wait() // It can only say that it was killed.
	}
	return err
}

// endWithUs has the system kill the processes if this one dies.
func (f *family) endWithUs() error {
	limits := new(windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION)
	limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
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
	deadline := time.Now().Add(grace)
	for f.exists() && time.Now().Before(deadline) {
		time.Sleep(stopInterval)
	}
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
