from rocketmq.v5.util import Misc

# The SDK finds its own address by connecting a socket to a public host, unless it has it cached.
assert hasattr(Misc, "_Misc__LOCAL_IP")
Misc._Misc__LOCAL_IP = "127.0.0.1"
