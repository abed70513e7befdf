#include "shim.h"

// sh_mend_arrays replaces a conversion that loses data, if this libhdf5 has it.
herr_t sh_mend_arrays(void);
