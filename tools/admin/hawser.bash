# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
#
# Completion for hawser(1). The options are those that its help shows.

_hawser_hosts() {
	grep -so 'h[0-9]\+$' "/run/hawser-lab/${HAWSER_LAB:-lab}/hosts"
}

_hawser() {
	local word=${COMP_WORDS[COMP_CWORD]} before=${COMP_WORDS[COMP_CWORD - 1]}
	local command='' choices='' each

	for each in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
		case $command/$each in
		/status | /check | /switch | /conns | /kill | /peers | /why | /monitor | /stats | /top | /rds | /lab)
			command=$each
			;;
		rds/info | rds/reset | rds/ping | rds/stress) command+=" $each" ;;
		lab/up | lab/status | lab/exec | lab/rsh | lab/fault | lab/capture | lab/down)
			command+=" $each"
			;;
		esac
	done
	case $command/$before/$word in
	stats/-o/*)
		compopt -o default 2>/dev/null
		;;
	*/dev/*)
		compopt -o filenames 2>/dev/null
		mapfile -t COMPREPLY < <(compgen -f "/sys/class/infiniband/$word" | sed 's|.*/||')
		return
		;;
	*/state/*) choices=$(hawser conns state '' 2>&1 | tail -n 1 | tr 'A-Z_' 'a-z-') ;;
	*/dir/*) choices="in out" ;;
	*/service/*) choices="IPoIB SRP iSER NVMe NFS RDS" ;;
	*/-T/*) choices="rdma tcp" ;;
	/*/-*) choices="--json --pretty --all-netns --help --version" ;;
	/*) choices="status check switch conns kill peers why monitor stats top rds lab" ;;
	switch/switch/[!-]* | switch/switch/) choices="hawser stock" ;;
	rds/*) choices="info reset ping stress" ;;
	lab/*) choices="up status exec rsh fault capture down" ;;
	lab*/-l/*) choices=$(ls /run/hawser-lab 2>/dev/null) ;;
	lab*/-P/* | lab*/--profile/*) choices="mlx5 mlx4 hfi1 irdma bnxt_re qedr strict" ;;
	*/*/-*)
		# shellcheck disable=SC2086 # It may be two words.
		choices="--help $(hawser $command --help | grep -oE '(^  |\[|\| )-[a-zA-Z]\b' | tr -d '[|')"
		[[ $command != check ]] || choices+=" --serve"
		[[ $command != "lab up" ]] || choices+=" --roce --profile"
		[[ $command != @(conns|kill|peers|why|monitor|stats|top) ]] || choices+=" --all-netns"
		;;
	*/peer/* | */src/* | */dst/* | */port/* | */owner/* | */id/* | why/-n/* | */-r/*) ;;
	conns/* | kill/* | why/* | monitor/*) choices="dev state peer src dst port dir owner service id" ;;
	peers/*) choices="dev peer" ;;
	"lab fault"/sm/*) choices="stop start restart" ;;
	"lab fault"/drop/*) choices="req mra rej rep rtu dreq drep sidr_req sidr_rep lap apr bundle" ;;
	"lab fault"/fault/*) choices="all sm $(_hawser_hosts)" ;;
	"lab fault"/*) choices="unplug plug loss damage delay drop reset clear" ;;
	lab*/exec/* | lab*/rsh/*) choices=$(_hawser_hosts) ;;
	"lab exec"/* | "lab rsh"/* | "lab capture"/*) compopt -o default 2>/dev/null ;;
	esac
	mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word" | sort -u)
}

complete -F _hawser hawser
