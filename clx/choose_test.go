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
		if got, err := chooseDevices(devices[:n+1], nil); err != nil || got[0].Name != want.Name {
			t.Errorf("chose %v, %v; want %v", got, err, want)
		}
	}
}
