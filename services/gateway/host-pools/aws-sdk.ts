/** All that is used of the AWS SDK for EC2. The build bundles this file, so the SDK is no dependency of the package. */
export {
  DescribeInstancesCommand,
  EC2Client,
  RunInstancesCommand,
  TerminateInstancesCommand,
} from "@aws-sdk/client-ec2";
export type { Instance, RunInstancesCommandInput } from "@aws-sdk/client-ec2";
