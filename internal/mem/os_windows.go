package mem

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"unsafe"

	"golang.org/x/sys/windows"
)

// assumedMemory stands in when the system does not tell.
const assumedMemory = 4 << 30

func mapBlock(size int) (block, error) {
	addr, err := windows.VirtualAlloc(0, uintptr(size), windows.MEM_COMMIT|windows.MEM_RESERVE, windows.PAGE_READWRITE)
	if err != nil {
		return block{}, err
	}
	data := unsafe.Slice(*(**byte)(unsafe.Pointer(&addr)), size)
	return block{data: data, mapping: data}, nil
}

func unmap(b block) {
	// This fails only for an address that VirtualAlloc did not return.
	_ = windows.VirtualFree(uintptr(unsafe.Pointer(&b.mapping[0])), 0, windows.MEM_RELEASE)
}

func openTemp(dir string) (*os.File, error) {
	name := filepath.Join(dir, "sumac-spill-"+rand.Text())
	return os.OpenFile(name, os.O_RDWR|os.O_CREATE|os.O_EXCL|windows.O_FILE_FLAG_DELETE_ON_CLOSE, 0o600)
}

func machineMemory() int64 {
	var status struct {
		length, load uint32
		total        uint64
		_            [6]uint64
	}
	status.length = uint32(unsafe.Sizeof(status))
	proc := windows.NewLazySystemDLL("kernel32.dll").NewProc("GlobalMemoryStatusEx")
	if ok, _, _ := proc.Call(uintptr(unsafe.Pointer(&status))); ok == 0 {
		return assumedMemory
	}
	return int64(status.total)
}
