# accelerate's settings for DeepSpeed ZeRO-2 on every GPU of one machine.
compute_environment: LOCAL_MACHINE
distributed_type: DEEPSPEED
mixed_precision: bf16
num_machines: 1
machine_rank: 0
main_process_ip: 127.0.0.1
rdzv_backend: static
same_network: true
use_cpu: false
deepspeed_config:
  deepspeed_multinode_launcher: standard
  zero_stage: 2
  gradient_accumulation_steps: auto
  gradient_clipping: auto
  offload_optimizer_device: none
  offload_param_device: none
  zero3_init_flag: false
