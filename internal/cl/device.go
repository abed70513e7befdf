package cl

import (
	"sync"

	"github.com/safehandle/safehandle/handle/fault"
)

var (
	getPlatformIDs     = declare("clGetPlatformIDs", 3, fault.Call)
	getPlatformInfo    = declare("clGetPlatformInfo", 5, fault.Call)
	getDeviceIDs       = declare("clGetDeviceIDs", 5, fault.Call)
	getDeviceInfo      = declare("clGetDeviceInfo", 5, fault.Call)
	createContext      = declare("clCreateContext", 6, fault.Acquire)
	createCommandQueue = declare("clCreateCommandQueue", 4, fault.Acquire)
)

var (
	startup  sync.Mutex
	disarmed sync.Once
)

// beginStartup brackets a call in which a driver may start. Those take turns:
// while one thread is starting PoCL, it tells the others that it has no devices.
func beginStartup() (end func()) {
	startup.Lock()
	restore := guardSignals()
	return func() {
		restore()
		startup.Unlock()
	}
}

// Platforms loads the library and lists its platforms, of which there is at least one.
func Platforms() ([]uintptr, error) {
	ledger.noteUse()
	if err := Load(); err != nil {
		return nil, err
	}
	defer beginStartup()()
	ids, err := enumerate[uintptr](getPlatformIDs) // the first of these loads the drivers
	if HasCode(err, PLATFORM_NOT_FOUND_KHR) || err == nil && len(ids) == 0 {
		return nil, ErrNoDriver
	}
	if err != nil {
		return nil, err
	}
	disarmed.Do(disarmLLVM)
	return ids, nil
}

// QueryPlatform starts reading a platform's properties, and returns its name.
func QueryPlatform(platform uintptr) (q *Query, name string) {
	q = query(getPlatformInfo, platform)
	if name = q.Text(PLATFORM_NAME); name == "Oclgrind" {
		serialize.Store(true)
	}
	return q, name
}

// Devices lists a platform's devices.
func Devices(platform uintptr) ([]uintptr, error) {
	defer beginStartup()()
	ids, err := enumerate[uintptr](getDeviceIDs, platform, DEVICE_TYPE_ALL)
	if HasCode(err, DEVICE_NOT_FOUND) {
		return nil, nil
	}
	return ids, err
}

// QueryDevice starts reading a device's properties.
func QueryDevice(device uintptr) *Query { return query(getDeviceInfo, device) }

// CreateContext makes a context for one device.
func CreateContext(platform, device uintptr) (Object, error) {
	defer beginStartup()()
	return createContext.with().array(CONTEXT_PLATFORM, platform, 0).word(1).array(device).word(0, 0).object(Context)
}

// CreateQueue makes a command queue.
func CreateQueue(context Object, device, properties uintptr) (Object, error) {
	return createCommandQueue.with(context.ID, device, properties).object(Queue)
}
