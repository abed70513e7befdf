package broken

// int f(void) { return missing; }
import "C"
