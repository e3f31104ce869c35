# A teacher in train mode that averages the student's parameters, from a copy after the first step.
method_handlers:
  ema:
    _target_: sonoswitch.scripts.training.handlers.ema.EMAHandler
    decay: 0.99
    warm_up: 1
