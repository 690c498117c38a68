/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Converting path records. */
#ifndef CM_PATH_H
#define CM_PATH_H

#include <rdma/ib_sa.h>

struct cm_av;
struct cm_dev;
struct cm_peer;
struct cm_qp_params;
struct cm_rx;
struct cm_wire_path;

int cm_av_from_path(struct cm_av *av, struct cm_dev *dev, struct sa_path_rec *path,
		    const struct ib_gid_attr *sgid, struct cm_peer *peer);
int cm_alt_from_path(struct cm_av **alt, struct cm_dev *dev, struct sa_path_rec *path);
void cm_path_to_wire(struct cm_wire_path *wire, struct sa_path_rec *path, u8 ack_delay);
bool cm_paths_from_req(struct sa_path_rec paths[2], const struct cm_rx *rx,
		       struct cm_qp_params *qp_params);
void cm_path_from_lap(struct sa_path_rec *path, const struct cm_rx *rx,
		      const struct cm_qp_params *qp_params);

#endif
