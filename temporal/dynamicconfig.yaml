# Temporal's dynamic config for a single server. The embedded server loads it,
# and an external one can use the same file.

# These three remove stalls of 50 ms between a workflow's steps.
history.transferProcessorMaxPollRPS:
  - value: 10000
matching.numTaskqueueReadPartitions:
  - value: 1
matching.numTaskqueueWritePartitions:
  - value: 1

# By default the cache grows by 50 KB a workflow, to about 6 GB.
history.hostLevelCacheMaxSize:
  - value: 2048

# The server makes no calls to the outside.
frontend.enableServerVersionCheck:
  - value: false
