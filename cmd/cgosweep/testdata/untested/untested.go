package untested

import "C"
