apiVersion: v2
name: berth
description: A batch scheduler for many Kubernetes clusters. Installs the server, an executor, or both.
type: application
version: 0.1.0
appVersion: 0.1.0
keywords: [batch, scheduler, gpu, armada]
