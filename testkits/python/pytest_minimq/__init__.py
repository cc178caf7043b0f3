"""Starts minimq, a stand-in for Apache RocketMQ, for a test, and controls it."""

from .cluster import Cluster
from .model import Group, Message, MinimqError, NewMessage, Topic

__all__ = ["Cluster", "Group", "Message", "MinimqError", "NewMessage", "Topic"]
