/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Each of these prints one module's page of state machines on standard output. */
#ifndef PRINT_STATES_H
#define PRINT_STATES_H

void print_cm_states(void);
void print_cma_states(void);
void print_ipoib_states(void);
void print_rds_states(void);
void print_shca_states(void);

#endif
