package clx

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
)

// OnDevice chooses a device from [Devices].
func OnDevice(d Device) ContextOption {
	return choosing(criterion{d.String(), func(_ int, e Device) bool { return e.id == d.id }})
}

// OfKind chooses a device of the given kind.
func OfKind(k Kind) ContextOption {
	return choosing(criterion{"kind " + k.String(), func(_ int, d Device) bool { return d.Kind == k }})
}

// Named chooses a device whose name, or whose platform's, contains name in any letter case.
func Named(name string) ContextOption { return choosing(nameCriterion(name)) }

func choosing(c criterion) ContextOption {
	return func(cfg *contextConfig) { cfg.criteria = append(cfg.criteria, c) }
}

const deviceVariable = "SAFEHANDLE_OPENCL_DEVICE"

// A criterion narrows the choice of a device.
type criterion struct {
	text  string
	match func(index int, d Device) bool
}

func nameCriterion(name string) criterion {
	return criterion{fmt.Sprintf("name %q", name), func(_ int, d Device) bool {
		return strings.Contains(strings.ToLower(d.String()), strings.ToLower(name))
	}}
}

func environmentCriterion(value string) criterion {
	c := nameCriterion(value)
	if index, err := strconv.Atoi(value); err == nil {
		c.match = func(i int, _ Device) bool { return i == index }
	} else if slices.Contains([]string{"cpu", "gpu", "accelerator"}, strings.ToLower(value)) {
		c.match = func(_ int, d Device) bool { return strings.EqualFold(d.Kind.String(), value) }
	}
	c.text = deviceVariable + "=" + value
	return c
}

// chooseDevices returns the devices that meet all criteria, best first.
func chooseDevices(devices []Device, criteria []criterion) ([]Device, error) {
	if value := os.Getenv(deviceVariable); value != "" && len(criteria) == 0 {
		criteria = []criterion{environmentCriterion(value)}
	}
	var fit []Device
	for i, d := range devices {
		if !slices.ContainsFunc(criteria, func(c criterion) bool { return !c.match(i, d) }) {
			fit = append(fit, d)
		}
	}
	if len(fit) == 0 {
		var wanted []string
		for _, c := range criteria {
			wanted = append(wanted, c.text)
		}
		return nil, fmt.Errorf("%w: want %s, have %v", ErrNoDevice, strings.Join(wanted, " and "), devices)
	}
	rank := func(d Device) int {
		if d.isDiscreteGPU() {
			return 3
		}
		return slices.Index([]Kind{CPU, Accelerator, GPU}, d.Kind)
	}
	slices.SortStableFunc(fit, func(a, b Device) int { return cmp.Compare(rank(b), rank(a)) })
	return fit, nil
}
