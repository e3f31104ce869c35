"""The bundle's code. It is private: programs use `sonoswitch.api`."""
