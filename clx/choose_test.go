package clx

import "testing"

func TestBestDeviceIsADiscreteGPU(t *testing.T) {
	t.Setenv(deviceVariable, "")
	devices := []Device{
		{Name: "other"},
		{Name: "cpu", Kind: CPU, SharesHostMemory: true},
		{Name: "accelerator", Kind: Accelerator},
		{Name: "integrated", Kind: GPU, SharesHostMemory: true},
		{Name: "discrete", Kind: GPU},
	}
	for n, want := range devices {
		if got, err := chooseDevice(devices[:n+1], nil); err != nil || got.Name != want.Name {
			t.Errorf("chose %v, %v; want %v", got, err, want)
		}
	}
}
